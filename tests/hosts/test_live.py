import re
import socket
import subprocess
from pathlib import Path

from harness.program import wait_until
from harness.sidecar import Sidecar
from harness.slurm import Cluster, uuid_of
from harness.wine import ON_WINDOWS, linux_only


def statuses(server):
    return [gpu["status"] for gpu in server["nodes"][0]["gpus"]]


def test_key_and_password_servers_show_on_kept_connections(lab):
    before = [server.logins() for server in lab.servers]
    for _ in range(3):
        assert {name: server["free"] for name, server in lab.free().items()} == {
            "one": 4,
            "two": 2,
            "three": 1,
        }
    # On Windows a connection ends with its process.
    logins = 3 if ON_WINDOWS else 1
    assert [server.logins() for server in lab.servers] == [count + logins for count in before]
    secret = lab.servers[1].password[:16]
    seen = subprocess.run(
        f"grep -lsF -f - /proc/[0-9]*/cmdline /proc/[0-9]*/environ {lab.home}/gpu-report/*.*",
        shell=True,
        input=secret,
        text=True,
        capture_output=True,
    )
    assert seen.stdout == ""


def test_a_process_that_only_encodes_video_is_not_idle(lab):
    gpus = lab.servers[0].gpus
    gpus.processes((3, 1, "ffmpeg"), (2, 1, "ffmpeg"), (1, 1, "ffmpeg"))
    gpus.set(3, {"utilization.encoder": 60})
    gpus.set(2, {"utilization.decoder": 30})
    read = [(gpu["utilisation"], gpu["idle"]) for gpu in lab.free()["one"]["nodes"][0]["gpus"]]
    assert read[:3] == [(60, False), (30, False), (0, True)]


def test_the_free_rule_and_who_is_running(lab):
    one = lab.servers[0]
    with subprocess.Popen(["setpriv", "--reuid=nobody", "sleep", "100"]) as process:
        wait_until(lambda: Path(f"/proc/{process.pid}/comm").read_text() == "sleep\n", "it runs")
        one.gpus.processes((3, process.pid, "/bin/train, \x1b[2J"))
        one.gpus.set(2, {"utilization.gpu": 50})
        one.gpus.set(1, {"memory.used": 40960})
        server, text = lab.free()["one"], lab.report.text()
        process.kill()
    assert statuses(server) == ["used", "used", "used", "free"]
    assert server["nodes"][0]["gpus"][0]["holders"] == [
        {"job": None, "user": "nobody", "display_id": f"pid {process.pid}"}
    ]
    assert (
        re.search(r"one +1 +a100 +\[███   \] +50%", text)
        and "[███   ] 40/80G" in text
        and "nobody (pid" in text
        and "\x1b" not in text
    )
    lab.configure("busy_utilisation = 60%\nbusy_memory = 50G\n")
    assert statuses(lab.free()["one"]) == ["used", "free", "free", "free"]


def test_unknown_and_sick_gpus_are_not_free(lab):
    lab.servers[0].gpus.set(3, {"utilization.gpu": "[N/A]"})
    lab.servers[0].gpus.set(2, {"pstate": "[GPU requires reset]"})
    lab.servers[2].gpus.fail("No devices were found", 6)
    servers = lab.free()
    assert statuses(servers["one"]) == ["unavailable", "unavailable", "free", "free"]
    assert (servers["three"]["free"], servers["three"]["error"]) == (
        None,
        "nvidia-smi fails: No devices were found",
    )


def test_no_gpu_is_free_while_its_processes_are_unknown(lab):
    lab.servers[0].gpus.set(2, {"utilization.gpu": 50})
    lab.servers[0].gpus.run_first("case $1 in --query-compute-apps*) exit 1 ;; esac")
    assert statuses(lab.free()["one"]) == ["unavailable", "used", "unavailable", "unavailable"]


def test_a_fit_request_names_the_gpus_to_use(lab):
    lab.servers[0].gpus.set(3, {"utilization.gpu": 90})
    fit = lab.report.json("--gpus=3", "--type=a100", "--min-vram=80G")
    assert fit["fits"] == ["one"]
    assert fit["clusters"][0]["options"][0]["command"] == "export CUDA_VISIBLE_DEVICES=" + ",".join(
        map(uuid_of, (2, 1, 0))
    )
    assert "one: too few of its GPUs are free" in lab.report.text("--gpus=4", code=1)


def test_a_server_that_is_down_or_silent_is_marked_and_comes_back(lab):
    three = lab.servers[2]
    lab.configure("timeout = 1h\n")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        lab.save({"alias": "silent", "hostname": "127.0.0.1", "port": silent.getsockname()[1]})
        lab.free()
        three.stop()
        servers = lab.free()
    assert "no answer" in servers["silent"]["error"] and "Connection refused" in servers["three"]["error"]
    assert servers["one"]["free"] == 4
    three.start()
    assert lab.free()["three"]["free"] == 1


def test_a_hanging_nvidia_smi_is_named_and_not_piled_up(lab):
    gpus = lab.servers[2].gpus
    lab.configure("timeout = 2\n")
    gpus.run_first("exec sleep 5")
    assert [lab.free()["three"]["error"] for _ in range(3)] == ["nvidia-smi hangs"] * 3
    assert (gpus.dir / "calls").read_text().count("--query") == 1
    gpus.heal()
    wait_until(lambda: lab.free()["three"]["free"], "it is back")


def test_a_wrong_password_is_tried_once_until_it_is_changed(lab):
    two = lab.servers[1]
    lab.disconnect()
    lab.report.run("servers", "edit", "two", "--password", input="wrong")
    for _ in range(3):
        assert "refused the password" in wait_until(
            lambda: (error := lab.free()["two"]["error"]) and "no answer" not in error and error, "it refuses"
        )
    lab.report.run("servers", "edit", "one", "--shared-dir", "/data")
    lab.report.run("servers", "edit", "two", "--shared-dir", "/data")
    assert "until you change" in lab.report.error("queue", "two", "status", code=3)
    with lab.ui() as (ui, session):
        for _ in range(3):
            assert "refused the password" in ui.get("hosts/queue", session, 503, server="two").text
    assert two.logins("Failed password") == 1
    lab.report.run("servers", "edit", "two", "--password", input=two.password)
    wait_until(lambda: lab.free()["two"]["free"], "it is back")


def test_host_keys_are_verified_and_trusted_only_by_their_fingerprint(lab):
    lab.configure(f"ssh_options = {lab.ssh_options}.new\n")
    assert "servers trust one" in lab.report.error("-M", "one", code=3)
    fingerprint = subprocess.check_output(["ssh-keygen", "-lf", lab.dir / "host_key.pub"], text=True).split()[
        1
    ]
    assert fingerprint in lab.report.error("servers", "trust", "one", input="")
    assert "find out why" in lab.report.error("servers", "trust", "one", "SHA256:other")
    lab.report.run("servers", "trust", "one", fingerprint)
    assert lab.free("-M", "one")["one"]["free"] == 4
    lab.disconnect()
    (lab.dir / "known_hosts.new").write_text(
        f"[127.0.0.1]:{lab.port} {(lab.dir / 'user_key.pub').read_text()}"
    )
    assert "has changed" in lab.report.error("-M", "one", code=3) and "has changed" in lab.report.error(
        "servers", "trust", "one", input="y", code=3
    )
    with open(lab.dir / "known_hosts.new", "a") as known:
        known.write(other := f"other.example.org {(lab.dir / 'user_key.pub').read_text()}")
    subprocess.run(["ssh-keygen", "-Hf", lab.dir / "known_hosts.new"], check=True, capture_output=True)
    assert "find out why" in lab.report.error("servers", "trust", "one", "SHA256:other", "--replace")
    lab.report.run("servers", "trust", "one", fingerprint, "--replace")
    assert lab.free("-M", "one")["one"]["free"] == 4
    assert (lab.dir / "known_hosts.new").read_text().count(other.split()[2]) == 1


@linux_only
def test_servers_stand_beside_slurm_and_the_shared_sidecar_cannot_change_them(lab):
    with Cluster() as cluster:
        both = {"PATH": cluster.env["PATH"], "SLURM_CONF": cluster.env["SLURM_CONF"]}
        for flags in [], ["-M", "all"]:
            assert [found["name"] for found in lab.report.json("--free", *flags, env=both)["clusters"]] == [
                "test",
                "one",
                "two",
                "three",
            ]
        text = lab.report.text(env=both)
        assert "test: 19 of 19" in text and "Servers: 7 of 7" in text
    with Sidecar(lab.report, lab.config) as sidecar:
        wait_until(
            lambda: [found["free"] for found in sidecar.get("free").json["clusters"]] == [4, 2, 1],
            "they show",
        )
        assert sidecar.get("/healthz").json["status"] == "ok"
        for path in "/servers", "hosts/servers":
            sidecar.get(path, status=404)
        assert sidecar.post("hosts/servers/remove", {"server": "one"}).status == 405
