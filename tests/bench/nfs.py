"""One user's 30 days with the state directory on real NFS, beside sreport, both in the guest of scripts/test-vm.

Run from tests/, after scripts/test-vm DIR:  python3 -m bench.nfs ACCT_CLUSTER DIR [JOBS]
"""

import statistics
import sys
from pathlib import Path

from harness.guest import Guest
from harness.guest_site import Site, site_files
from harness.program import BUILD

from .ledgers import HEAVIEST, MEDIAN

STATE = "shared/hist"


def milliseconds(guest, commands, rounds):
    """Each one's median. They are timed in the guest, because asking the guest takes longer than a command."""
    timed = (
        f"began=$EPOCHREALTIME; {command} >/dev/null 2>&1; echo $began $EPOCHREALTIME" for command in commands
    )
    script = f"""eval "$(/root/acct-cluster env /var/acct)"
        for _ in $(seq {rounds}); do {"; ".join(timed)}; done"""
    spans = (map(float, line.split()) for line in guest.run(script).splitlines())
    times = [1000 * (ended - began) for began, ended in spans]
    return [statistics.median(times[first :: len(commands)]) for first in range(len(commands))]


def add_history(guest, jobs):
    Site(guest).set_up()
    guest.run(f"/root/acct-cluster up /var/acct 33000 1000 {jobs} >/var/acct.log 2>&1 </dev/null")
    guest.run(f"mkdir /srv/{STATE}; /root/generate-ledger /srv/{STATE} hist </var/acct/jobs.tsv")
    guest.run(f"gpu-report sync --index-only --state-dir /srv/{STATE}")


def compare_in(guest):
    since, until = guest.run("date -u -d '-30 days' +%F; date -u +%F").split()
    for user in HEAVIEST, MEDIAN:
        print(f"{user}'s 30 days")
        question = f"gpu-report --user {user} --since {since} --until {until} --state-dir"
        commands = {
            "sreport": f"sreport -T gres/gpu,cpu cluster UserUtilizationByAccount start={since} end={until} user={user}",
            "gpu-report, on NFS": f"{question} /{STATE}",
            "gpu-report, on the guest's disk": f"{question} /srv/{STATE}",
            "gpu-report --version": "gpu-report --version",
            "a program that does nothing": "/bin/true",
        }
        times = milliseconds(guest, commands.values(), 21)
        for name, time in zip(commands, times):
            print(f"  {name:34} {time:8,.0f} ms {times[0] / time:6.1f}x", flush=True)


def main(script, directory, jobs=200_000):
    files = site_files(Path(directory) / "builder/src/build/packages")
    with Guest(Path(directory) / "guest", [*files, Path(script), BUILD / "bin/generate-ledger"]) as guest:
        add_history(guest, jobs)
        compare_in(guest)
        # QEMU translates a program's code anew whenever it lies at another address, which no real machine does.
        print("The same, with the guest's address randomisation off")
        guest.run("echo 0 >/proc/sys/kernel/randomize_va_space")
        compare_in(guest)


if __name__ == "__main__":
    main(*sys.argv[1:])
