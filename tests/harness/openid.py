"""A stand-in for a site's OpenID Connect provider. It believes whatever name is typed."""

import base64
import hashlib
import hmac
import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlparse


def signed(claims, secret):
    def encoded(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    body = b".".join(encoded(json.dumps(part).encode()) for part in ({"alg": "HS256"}, claims))
    return (body + b"." + encoded(hmac.digest(secret.encode(), body, hashlib.sha256))).decode()


@contextmanager
def provider(secret):
    logins = []

    class Handler(BaseHTTPRequestHandler):
        def reply(self, body, kind="application/json", status=200, **headers):
            self.send_response(status)
            for name, value in {"Content-Type": kind, **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

        def do_GET(self):
            if self.path.startswith("/authorize"):
                self.reply('<form method="post"><input name="login"></form>', "text/html")
            else:
                endpoints = {"authorization_endpoint": f"{url}/authorize", "token_endpoint": f"{url}/token"}
                self.reply({"issuer": url, "response_types_supported": ["code"], **endpoints})

        def do_POST(self):
            form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
            if asked := dict(parse_qsl(urlparse(self.path).query)):
                logins.append({"preferred_username": form["login"], "sub": "someone"})
                logins[-1].update(aud=asked["client_id"], nonce=asked["nonce"], iss=url)
                query = urlencode({"code": len(logins) - 1, "state": asked["state"]})
                self.reply("", status=302, Location=f"{asked['redirect_uri']}?{query}")
            else:
                claims = {**logins[int(form["code"])], "iat": int(time.time()), "exp": int(time.time()) + 600}
                self.reply({"id_token": signed(claims, secret), "access_token": "x", "token_type": "Bearer"})

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield url
        finally:
            server.shutdown()
