"""Other sites' sacct output gives the reference figures that come with it."""

import pytest
from harness.program import gpu_seconds, public_data

FOX_COLUMNS = (
    "JobID,JobIDRaw,User,Account,State,Start,End,AveCPU,AveDiskRead,AveDiskWrite,AveRSS,AveVMSize,ElapsedRaw,ExitCode,"
    "Layout,MaxRSS,MaxVMSize,MinCPU,ReqCPUS,ReqMem,ReqNodes,Reservation,Submit,Suspended,SystemCPU,TimelimitRaw,UserCPU,"
    "NodeList,Partition,AllocTRES,Priority,JobName"
)
FOX = ["--columns", FOX_COLUMNS, "--cluster", "fox", "--timezone", "Europe/Oslo"]


@pytest.mark.parametrize(
    "name, options, jobs, seconds, largest",
    [
        (
            "sacct-fox-2025.txt",
            FOX,
            65,
            3360033,
            {"uc-10000": 1192379, "uc-10001": 1024288, "uc-10003": 802724},
        ),
        ("sacct-fox-2024.txt", FOX, 16, 3007, {"ec-ccccc": 1529, "ec313-autotekst": 1272, "ec-eeeee": 206}),
        ("sacct-meta-2018.txt", [], 2, 8004, {"test_user": 8004}),
        (
            "sacct-meta-multiline.txt",
            [],
            2,
            1024 * 79396 + 256 * 87356,
            {"test_user": 1024 * 79396 + 256 * 87356},
        ),
    ],
)
def test_reference_figures(ledger, name, options, jobs, seconds, largest):
    ledger.report.run("import", public_data(name), *options, "--strict")
    assert ledger.report.json("import", public_data(name), *options)["added"] == 0
    answer = ledger.report.json("--since", "2018-01-01", "--top", "3")
    assert (answer["total"]["jobs"], gpu_seconds(answer["total"])) == (jobs, seconds)
    assert {row["user"]: gpu_seconds(row) for row in answer["rows"]} == largest
