"""gpu-report's dashboard as an app of Open OnDemand.

OnDemand runs this as the user who has logged in, and `gpu-report relay` proves that to the sidecar.
"""

import os
import subprocess
from typing import Any, Callable, Dict, List
from urllib.parse import quote

PROGRAM = os.environ.get("GPU_REPORT_PROGRAM", "gpu-report")
JSON = [("Content-Type", "application/json")]
# These are of the connection to the sidecar alone.
NOT_PASSED_ON = {"connection", "content-length", "date", "keep-alive", "transfer-encoding"}


def application(environ: Dict[str, Any], start_response: Callable[..., Any]) -> List[bytes]:
    path, query = environ.get("PATH_INFO", ""), environ.get("QUERY_STRING", "")
    if environ["REQUEST_METHOD"] not in ("GET", "HEAD"):
        start_response("405 Method Not Allowed", [("Allow", "GET, HEAD")])
        return []
    # OnDemand's menu leaves out the slash, and the pages' links are relative. PATH_INFO does not tell.
    if environ["REQUEST_URI"].partition("?")[0] == environ["SCRIPT_NAME"]:
        start_response("302 Found", [("Location", environ["SCRIPT_NAME"] + "/")])
        return []
    flags = ["--json"] + ["--html"] * ("text/html" in environ.get("HTTP_ACCEPT", ""))
    target = quote(path, encoding="latin-1") + "?" + quote(query, safe="%&=+", encoding="latin-1")
    relay = subprocess.run([PROGRAM, "relay", *flags, target], stdout=subprocess.PIPE)
    if relay.returncode != 0:
        start_response("502 Bad Gateway", JSON)
        return [relay.stdout]
    head, _, body = relay.stdout.partition(b"\r\n\r\n")
    status, *lines = head.decode("latin-1").split("\r\n")
    headers = [(name, value.strip()) for name, _, value in (line.partition(":") for line in lines)]
    start_response(status.split(" ", 1)[1], [one for one in headers if one[0].lower() not in NOT_PASSED_ON])
    return [body]
