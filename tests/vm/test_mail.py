"""Each unit that mails does so through real Postfix, whose postdrop is setgid."""

import email.policy
import re

import pytest
from harness.gpus import Gpus
from harness.guest import wait_until
from harness.guest_site import CHECK, CONFIG, SAMPLE, SERVE, SYNC
from harness.sampler import IDLE

pytestmark = pytest.mark.usefixtures("units_at_rest")


@pytest.fixture(scope="module", autouse=True)
def postfix(running_site):
    running_site.guest.run("systemctl start postfix postfix@-")
    yield
    running_site.guest.run("systemctl stop postfix postfix@-")


@pytest.fixture(autouse=True)
def empty_mailboxes(guest):
    guest.run("rm -f /var/mail/*")


def delivered(guest, unit, user, count):
    """Waits for so many mails in the user's mailbox, and returns their subjects."""
    invocation = guest.run(f"systemctl show --value --property=InvocationID {unit}")

    def subjects():
        log = guest.run(f"journalctl --quiet _SYSTEMD_INVOCATION_ID={invocation}")
        assert not re.search("cannot send mail|postdrop: warning", log), log
        texts = re.split(r"^From .*\n", guest.run(f"cat /var/mail/{user}", check=False), flags=re.M)[1:]
        mails = [email.message_from_string(text, policy=email.policy.default) for text in texts]
        return len(mails) >= count and sorted(mail["Subject"] for mail in mails)

    return wait_until(subjects, f"{user} has {count} mails")


@pytest.mark.parametrize("unit, period", [(SYNC, "2001..2098"), (SERVE, "2001..2099")], ids=["sync", "serve"])
def test_budget_mail(site, guest, unit, period):
    users = "alice", "bob", "carol"
    for user in users:
        guest.run("srun --gres=gpu:4 sleep 2", user=user)
    site.settle()
    budgets = "".join(f"[budget user {user}]\n{period} = 0.001\n" for user in users)
    guest.write(CONFIG, f"{budgets}[billing]\nwarn_at = 100%\n")
    guest.run(f"systemctl start {unit}")
    for user in users:
        (subject,) = delivered(guest, unit, user, 1)
        assert user in subject and period in subject


def test_the_sidecar_warns_of_each_idle_job(site, guest):
    site.simulate_nvml(dict.fromkeys(site.minors, IDLE))
    guest.write(CONFIG, "[serve]\nsync_every = 20s\n[waste]\nwarn_after = 10s\ngrace = 0\n")
    guest.run(f"systemctl start {SAMPLE}")
    jobs = [site.hold("--gres=gpu:1")[0] for _ in range(3)]
    guest.run(f"systemctl start {SERVE}")
    subjects = delivered(guest, SERVE, "alice", 3)
    assert sorted(int(re.search(r"\d+", subject)[0]) for subject in subjects) == jobs


def test_the_checker_mails_a_fault(site, guest, tmp_path):
    gpus = Gpus(tmp_path / "gpus", site.minors)
    gpus.set(5, {"ecc.errors.uncorrected.volatile.total": 3})
    site.simulate_nvidia_smi(gpus)
    guest.write(
        CONFIG,
        "[nodes]\npartitions_to_check = gpu\n[email]\nenabled = True\nto = alice, bob, carol\n[misc]\ntimeout_s = 300\n",
    )
    guest.run(f"systemctl start {CHECK}")
    try:
        for user in "alice", "bob", "carol":
            (subject,) = delivered(guest, CHECK, user, 1)
            assert "gpu01" in subject and "ECC" in subject
    finally:
        guest.run(f"systemctl stop {CHECK}")
        gpus.heal()
        site.simulate_nvidia_smi(gpus)
        guest.run("gpu-report check --once")
