"""A snapshot is sent to strangers."""

from harness.slurm import Cluster


def text_of(snapshot):
    return "".join(path.read_text() for path in snapshot.glob("*/*"))


def test_a_snapshot_holds_no_names_commands_comments_or_paths_unless_asked(tmp_path):
    with Cluster(conf="AccountingStorageTRES=gres/gpu", database="") as cluster:
        work = cluster.out / "secret-place"
        work.mkdir()
        script = work / "secret-script"
        script.write_text("#!/bin/sh\nexec sleep 900\n")
        options = [
            "--gres=gpu:t4:3",
            "--comment=secret-note\nsecret-line",
            "-D",
            work,
            "-o",
            work / "secret-log",
        ]
        running = int(
            cluster.run("sbatch", "--parsable", "-J", "secret-name\nJobId=secret", *options, script)
        )
        cluster.wait_for_state(running, "RUNNING")
        cluster.run("sbatch", "--hold", "-Jsecret-plan", *options, script, "secret-argument")
        cluster.update(f"JobId={running}", "AdminComment=secret-remark")
        cluster.update("NodeName=gpu01", "Comment=secret-repair", "Extra=secret-extra")

        cluster.report.run("--pending", "--snapshot", tmp_path / "bare")
        cluster.report.run("--pending", "--snapshot", tmp_path / "whole", "--keep-job-names")
        assert "only with --snapshot" in cluster.report.error("--keep-job-names")
        for word in "name", "plan", "place", "script", "note", "line", "log", "remark", "repair", "extra":
            assert f"secret-{word}" in text_of(tmp_path / "whole")
        assert "secret" not in text_of(tmp_path / "bare") and str(cluster.dir) not in text_of(
            tmp_path / "bare"
        )
        assert (tmp_path / "bare").stat().st_mode & 0o077 == 0

        def replayed(snapshot, *question):
            rows = cluster.report.csv("-t", tmp_path / snapshot, *question, env={"PATH": "/nonexistent"})
            return [{key: value for key, value in row.items() if key != "name"} for row in rows]

        assert sum(str(running) in row.values() for row in replayed("bare")) >= 3
        for question in [], ["--free"], ["--pending"]:
            assert replayed("bare", *question) == replayed("whole", *question)
