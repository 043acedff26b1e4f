"""Fit requests in sbatch's own words, under limits in minutes, with preemption and behind a queue."""

import random
import re
import shlex

import pytest
from harness.program import epoch, wait_until
from harness.scheduler import ask_fit, check_options_start, starts_at_once
from harness.slurm import NODES, QUICK_BACKFILL, Cluster

ENFORCED = "AccountingStorageTRES=gres/gpu\nPriorityType=priority/multifactor\nAccountingStorageEnforce="


@pytest.fixture(scope="module")
def running_cluster():
    with Cluster(conf=QUICK_BACKFILL, plugin=False) as cluster:
        yield cluster


def allocate(cluster, *options, user=None):
    cluster.run("salloc", "--immediate", "--no-shell", *options, user=user, check=False)


def sbatch_words(chance):
    kind, gpus = chance.choice(["", "", "a100:", "v100:", "t4:"]), chance.choice([1, 2, 3, 4, 6])
    words = chance.choice(
        [f"--gres=gpu:{kind}{gpus}", f"--gpus-per-node={kind}{gpus}", f"-G {kind}{gpus + 1}"]
    )
    is_total = words.startswith("-G")
    words += chance.choice(["", " -N 1", " -N 2"])
    words += chance.choice(
        ["", " --cpus-per-gpu=4", " --cpus-per-gpu=7"] + [" -c 8", " -c 20"] * (not is_total)
    )
    words += chance.choice([" --mem=8G", " --mem=70G", " --mem-per-gpu=20G", " --mem-per-cpu=3G"])
    return (words + chance.choice(["", " -t 2:00:00", " --time 1-0"])).split()


@pytest.mark.parametrize("seed", [1, 2])
def test_sbatchs_own_words_get_the_schedulers_answer(cluster, seed):
    chance, verdicts = random.Random(seed), []
    for _ in range(5):
        for node in chance.choices(list(NODES), k=chance.randint(1, 4)):
            size = f"-c{chance.choice([1, 8, 16])} --mem={chance.choice([2, 40, 90])}G"
            allocate(
                cluster,
                f"-w{node}",
                f"--gres=gpu:{chance.choice(NODES[node])}:{chance.randint(1, 2)}",
                *size.split(),
            )
        for _ in range(10):
            words = sbatch_words(chance)
            script = cluster.out / "job.sh"
            script.write_text("#!/bin/sh\n#SBATCH " + " ".join(words) + "\ntrue\n")
            answer = ask_fit(cluster, cluster.alice, *words)
            assert bool(answer["fits"]) == bool(starts_at_once(cluster, words, cluster.alice)), (
                words,
                answer,
            )
            assert ask_fit(cluster, cluster.alice, "--fit", script)["fits"] == answer["fits"], words
            check_options_start(
                cluster, {"options": answer["options"] + answer["alternatives"]}, cluster.alice
            )
            verdicts.append(bool(answer["fits"]))
        cluster.cancel_all()
    assert 0.2 < sum(verdicts) / len(verdicts) < 0.8


def test_six_gpus_are_spread_over_two_nodes(cluster):
    text = cluster.report.text("--gpus", "a100:6", code=1)
    assert "Waiting will not help" not in text and "--nodes=2 --gpus=a100:6" in text
    allocate(cluster, "-wgpu01", "--gres=gpu:4", "-t60", "--mem=1G")
    assert ask_fit(cluster, None, "--gpus", "a100:6")["spread_nodes"] == 2
    assert "Waiting will not help" in cluster.report.text("--gpus", "a100:8", code=1)


def test_a_script_is_read_as_sbatch_reads_it(cluster):
    script = cluster.out / "my job.sh"
    lines = [
        "#!/bin/bash",
        "",
        "#SBATCH --gres=gpu:t4:2  # two",
        "#SBATCH -J 'a b' -c4 -o /dev/null",
        "##SBATCH -N9",
    ]
    script.write_text("\n".join([*lines, "sleep 900", "#SBATCH --mem=999T", ""]))
    result = cluster.report.run("--fit", script, "--time", "1h", user=cluster.alice)
    assert "line 7: sbatch ignores this line" in result.stderr
    job = cluster.run(*shlex.split(re.search("sbatch .*", result.stdout)[0]), user=cluster.alice).split()[-1]
    cluster.wait_for_state(job, "RUNNING")
    assert (cluster.squeue("NumCPUs", job), cluster.squeue("TimeLimit", job)) == ("4", "1:00:00")

    for text in "\ufeff" + "\n".join(lines), "\r\n".join(lines):
        script.write_bytes(text.encode())
        assert "dos2unix" in cluster.report.error("--fit", script)
        assert cluster.start("sbatch", "--test-only", script).wait() != 0
    script.write_text("\n".join(lines))
    assert ask_fit(cluster, None, "--fit", script)["options"][0]["type"] == "t4"
    assert not ask_fit(cluster, None, "--fit", script, "--gres=gpu:t4:3")["fits"]
    assert "No such file" in cluster.report.error("--fit", "missing.sh")
    script.write_text("#!/bin/sh\n#SBATCH -G1 --time=soon\n")
    assert "soon" in cluster.report.error("--fit", script)


def test_t_is_a_time_if_it_reads_as_one(cluster):
    cluster.report.run("--snapshot", cluster.out / "90")
    assert "for 1h 30min" in cluster.report.text("-t", "90", cwd=cluster.out)
    assert "GPUs free" in cluster.report.text("-t", "./90", cwd=cluster.out, env={"PATH": "/nonexistent"})


def test_the_earliest_start_is_behind_the_queue_as_slurm_plans_it(cluster):
    allocate(cluster, "--gres=gpu:t4:4", "-t1-0", "--mem=1G")
    for _ in range(2):
        job = cluster.sbatch("--gres=gpu:t4:4", "-t1-0", "--mem=1G", script="sleep 900")
    wait_until(lambda: cluster.squeue("StartTime", job).isdigit(), "Slurm has a plan")
    _, told = cluster.start(
        "sbatch", "--test-only", "--gres=gpu:t4:4", "-t60", "--mem=1G", "--wrap=true"
    ).communicate()
    answer = ask_fit(cluster, None, "--gres=gpu:t4:4", "-t60", "--mem=1G")
    # sbatch only guesses at the queue's delay, from its CPU time.
    assert epoch(answer["earliest"]) >= int(re.search(r"start at (\d+)", told)[1])
    assert epoch(answer["earliest"]) == pytest.approx(int(cluster.squeue("EndTime", job)), abs=180)
    assert answer["jobs_ahead"] == 2


@pytest.mark.parametrize("enforced", ["limits", "safe"])
def test_limits_in_minutes_and_on_submits_get_the_schedulers_answer(enforced):
    chance, verdicts = random.Random(1), []
    limits = {
        "spent": "GrpTRESMins=gres/gpu=10",
        "minutes": "GrpTRESMins=gres/gpu=400",
        "running": "GrpTRESRunMins=gres/gpu=400",
        "each": "MaxTRESMinsPerJob=gres/gpu=200",
        "submits": "MaxSubmitJobs=1",
        "group": "GrpSubmitJobs=2",
    }
    with Cluster(conf=ENFORCED + enforced, database="", plugin=False) as cluster:
        user = cluster.alice
        cluster.manage(
            *(f"add account {name} {limit}" for name, limit in limits.items()),
            "add qos dear UsageFactor=1000",
            "add qos few MaxSubmitJobsPerUser=1 GrpTRESMins=gres/gpu=500",
            f"add user {user} account={','.join(limits)} qos=normal,dear,few defaultqos=normal",
        )
        cluster.srun(
            "-Aspent",
            "-qdear",
            "--gres=gpu:4",
            "-t1",
            "--task-prolog=/bin/true",
            "sh",
            "-c",
            'sleep 2; "$@"',
            "-",
            user=user,
        )
        cluster.wait_for_queue()
        assert "GPU-hours in all, which are used" in cluster.report.text(
            "--gpus=1", "-Aspent", "-qnormal", user=user, code=1
        )
        for _ in range(6):
            for account in chance.sample(list(limits), 3):
                allocate(
                    cluster,
                    f"-A{account}",
                    f"-q{chance.choice(['normal', 'few'])}",
                    "--gres=gpu:v100:2",
                    "-t90",
                    "--mem=1G",
                    user=user,
                )
            cluster.sbatch("-Agroup", "--hold", user=user, check=False)
            for account in limits:
                words = f"-A{account} -q{chance.choice(['normal'] * 3 + ['few'])} --gres=gpu:a100:{chance.choice([1, 3])}"
                words = [*words.split(), "--mem=1G", f"--time={chance.choice([20, 100, 300])}"]
                answer = ask_fit(cluster, user, *words)
                assert bool(answer["fits"]) == bool(starts_at_once(cluster, words, user)), (
                    words,
                    answer["reasons"],
                )
                check_options_start(cluster, ask_fit(cluster, user, *words[:-1]), user)
                verdicts.append(bool(answer["fits"]))
            cluster.cancel_all()
    assert 0.2 < sum(verdicts) / len(verdicts) < 0.8


@pytest.mark.parametrize(
    "conf, low, high",
    [
        (
            "PreemptType=preempt/partition_prio\nPartitionName=urgent Nodes=ALL PriorityTier=5",
            "-pgpu",
            "-purgent",
        ),
        ("PreemptType=preempt/qos", "-qnormal", "-qurgent"),
    ],
    ids=["partition", "qos"],
)
def test_preemption_starts_a_job_where_it_is_said_to(conf, low, high):
    chance, preempting = random.Random(1), 0
    with Cluster(conf=f"{conf}\nPreemptMode=CANCEL\n{ENFORCED}qos", database="", plugin=False) as cluster:
        cluster.manage(
            "add qos urgent Preempt=normal",
            "add account lab",
            f"add user {cluster.alice} account=lab qos=normal,urgent defaultqos=normal",
        )
        for _ in range(5):
            for node, gpus in ("gpu01", 2), ("gpu01", 2), ("gpu03", 3):
                allocate(
                    cluster,
                    chance.choice([low, low, high]),
                    f"-w{node}",
                    f"--gres=gpu:{gpus}",
                    "--mem=1G",
                    user=cluster.alice,
                )
            words = [f"--gres=gpu:a100:{chance.choice([2, 4])}", "--mem=1G"]
            assert not any(
                option["preempts"] for option in ask_fit(cluster, cluster.alice, low, *words)["options"]
            )
            answer = ask_fit(cluster, cluster.alice, high, *words)
            job = cluster.sbatch(high, *words, script="sleep 900", user=cluster.alice)
            if answer["fits"]:
                cluster.wait_for_state(job, "RUNNING")
                assert cluster.squeue("NodeList", job) in answer["fits"]
                preempting += answer["options"][0]["preempts"]
            else:
                wait_until(lambda: cluster.squeue("Reason", job) != "None", "Slurm has tried it")
                assert cluster.squeue("State", job) == "PENDING" and "PREEMPTED" not in cluster.run(
                    "squeue", "-o%T"
                )
            cluster.cancel_all()
    assert 0 < preempting < 5
