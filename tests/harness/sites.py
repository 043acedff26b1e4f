"""Seeded sites, jobs and requests, for comparing answers with what the real scheduler does."""

from contextlib import contextmanager

from .program import wait_until
from .slurm import Cluster, slurm_release

TYPES = ["a100", "v100", "t4"]
ACCOUNTS = ["chem", "optics", "art"]
QOS = ["normal", "owner", "long", "small"]
PARTITIONS = ["gpu", "condo", "spare", "short", "whole"]
PREEMPTION = ["", "PreemptType=preempt/partition_prio", "PreemptType=preempt/qos", ""]


def some(chance, share, *choices):
    """A list of one of the choices, or an empty one."""
    return [chance.choice(choices)] if chance.random() < share else []


def node_kind(chance, gpus):
    """Its settings in slurm.conf, and its lines in gres.conf."""
    sockets, cores, threads = chance.choice([1, 2]), chance.choice([4, 8, 16]), chance.choice([1, 2])
    gres, lines, first = [], [], 0
    for kind, count in gpus:
        gres.append(f"gpu:{kind}:{count}")
        near = " Cores=0-" + str(cores - 1) if sockets == 2 and chance.random() < 0.3 else ""
        lines.append(f"Name=gpu Type={kind} File={{dev}}/nvidia[{first}-{first + count - 1}]{near}")
        first += count
    if len(gpus) == 1 and chance.random() < 0.4:
        gres.append(f"shard:{4 * first}")
        lines.append(f"Name=shard Count={4 * first}")
    if size := some(chance, 0.6, "16G", "48G"):
        gres.append(f"gpumem:no_consume:{size[0]}")
        lines.append(f"Name=gpumem Count={size[0]} Flags=CountOnly")
    if chance.random() < 0.5:
        gres.append("scratch:100")
        lines.append("Name=scratch Count=100 Flags=CountOnly")
    settings = (
        f"CPUs={sockets * cores * threads} Sockets={sockets} CoresPerSocket={cores} ThreadsPerCore={threads}"
    )
    settings += f" RealMemory={chance.choice([64000, 128000, 256000])} TmpDisk={chance.choice([0, 50000])}"
    return f"{settings} Gres={','.join(gres)} Weight={chance.choice([1, 1, 5])}", lines


def partition_lines(chance, names, preemption):
    def nodes(least):
        return "Nodes=" + ",".join(sorted(chance.sample(names, chance.randint(least, len(names) - 1))))

    def defaults():
        memory = ["DefMemPerGPU=12000", "MaxMemPerCPU=4000", "MaxMemPerNode=60000", "DefMemPerNode=20000"]
        return " ".join(some(chance, 0.3, "DefCpuPerGPU=2", "DefCpuPerGPU=4") + some(chance, 0.4, *memory))

    by_tier = "partition_prio" in preemption
    return [
        f"PartitionName=condo {nodes(2)} MaxTime=2-0 PriorityTier={9 if by_tier else 1} {defaults()}",
        f"PartitionName=spare Nodes=ALL MaxTime=1-0 DefaultTime=60 {'PreemptMode=CANCEL' * by_tier}",
        f"PartitionName=short {nodes(3)} MaxTime=4:00:00 MaxNodes=2 {defaults()}",
        f"PartitionName=whole {nodes(2)} MaxTime=1-0 OverSubscribe=EXCLUSIVE",
    ]


def database_changes(chance, users, preemption):
    def limits(*choices):
        return " ".join(some(chance, 0.6, *choices))

    totals = ["GrpTRES=gres/gpu=6", "GrpTRES=node=2", "GrpTRES=cpu=40", "GrpTRES=billing=48", "GrpJobs=3"]
    totals += ["GrpTRES=gres/gpu:a100=3", "GrpTRESRunMins=gres/gpu=20000", "GrpSubmitJobs=6"]
    per_user = ["MaxTRESPerUser=gres/gpu=4", "MaxTRESPerUser=node=2", "MaxTRESPerUser=cpu=24,mem=100G"]
    per_user += ["MaxJobsPerUser=2", "MaxSubmitJobsPerUser=4", "MaxTRESPerAccount=gres/gpu=5"]
    per_user += ["MaxTRESRunMinsPerUser=gres/gpu=5000"] * (slurm_release() >= (24, 5))
    per_job = ["MaxTRESPerJob=gres/gpu=2", "MaxTRESPerNode=gres/gpu=2", "MaxTRESPerJob=node=1"]
    per_job += ["MaxTRESPerJob=cpu=8", "MinTRESPerJob=gres/gpu=2", "MaxWall=2:00:00 Flags=DenyOnLimit"]
    preempts = "Preempt=normal,small" * ("qos" in preemption)
    alice, bob, carol = users
    return [
        f"add qos long MaxWall=5-0 Flags=PartitionTimeLimit {limits(*per_user)}",
        f"add qos small {limits(*per_job)} {limits(*per_user[3:5])}",
        f"add qos owner {preempts} {limits(*per_user, *totals[:3])}",
        f"add qos capped {limits(*per_job[:3], *per_user[:2])}",
        f"add account science {limits(*totals)}",
        f"add account chem,optics parent=science {limits('MaxWall=1-0', 'MaxTRES=gres/gpu=4')}",
        f"add account art {limits(*totals)}",
        f"add user {alice} account=art defaultaccount=art qos=normal,small defaultqos=normal",
        f"add user {alice} account=chem qos=normal,owner,long defaultqos=normal",
        f"add user {bob} account=optics qos=normal,long defaultqos=normal {limits('MaxJobs=2', 'MaxSubmitJobs=5')}",
        f"add user {carol} account=chem,art qos=normal,small,owner defaultqos=normal",
    ]


@contextmanager
def any_site(chance):
    kinds = [
        [("a100", 4)],
        chance.choice([[("v100", 2)], [("v100", 8)], [("a100", 2)]]),
        [("v100", 2), ("t4", 2)],
    ]
    kinds = [node_kind(chance, gpus) for gpus in kinds]
    nodes = {f"n{number}": kinds[kind] for number, kind in enumerate([0, 0, 0, 1, 1, 2], 1)}
    preemption = chance.choice(PREEMPTION)
    conf = [
        "GresTypes=gpu,shard,gpumem,scratch",
        "AccountingStorageTRES=gres/gpu,gres/gpu:a100",
        "AccountingStorageEnforce=" + chance.choice(["limits,qos", "safe,qos"]),
        "SchedulerParameters=batch_sched_delay=0,sched_interval=1,bf_interval=1,sched_min_interval=0",
        "Licenses=matlab:1",
        "MinJobAge=10",
        *some(chance, 0.4, "EnforcePartLimits=ALL", "EnforcePartLimits=ANY"),
        *([preemption, "PreemptMode=CANCEL"] if preemption else []),
        *partition_lines(chance, list(nodes), preemption),
    ]
    cluster = Cluster(conf="\n".join(conf), database="", plugin=False)
    features = {
        name: f"rack{n % 2},{'nvlink' if n < 2 or n == 4 else 'pcie'}" for n, name in enumerate(nodes)
    }
    cluster.settings["CLUSTER_NODES"] = "\n".join(
        f"{name} {settings} Features={features[name]}" for name, (settings, _) in nodes.items()
    )
    cluster.settings["CLUSTER_GRES"] = "\n".join(
        f"NodeName={name} {line.format(dev=cluster.dir / 'dev')}"
        for name, (_, lines) in nodes.items()
        for line in lines
    )
    with cluster:
        cluster.manage(*database_changes(chance, cluster.users, preemption))
        # Newer releases do not start with names that the database lacks.
        owners = chance.choice(
            ["AllowQos=owner", "AllowAccounts=chem", "AllowAccounts=science AllowQos=owner,long"]
        )
        for change in f"condo {owners}", "spare DenyQos=owner", "short QOS=capped", "whole DenyAccounts=art":
            cluster.update(*f"PartitionName={change}".split())
        cluster.nodes = list(nodes)
        yield cluster


def fill(cluster, chance):
    """Replaces the jobs and the reservation. What Slurm refuses is simply not there."""
    cluster.cancel_all()
    cluster.run("scontrol", "delete", "reservationname=r", check=False)
    wait_until(lambda: set(cluster.run("sinfo", "-h", "-o%T").split()) == {"idle"}, "all nodes are idle")
    if chance.random() < 0.5:
        who = chance.choice([f"users={cluster.alice}", f"users={cluster.bob}", "accounts=chem"])
        when = chance.choice(["now", "now+3hours"])
        words = f"start={when} duration=3-0 nodes={chance.choice(cluster.nodes)} {who}"
        cluster.run("scontrol", "create", "reservationname=r", *words.split())
    for _ in range(chance.randint(0, 9)):
        user = chance.choice([*cluster.users, None, None])
        gres = chance.choice(["gpu:1", "gpu:1", "gpu:2", "gpu:4", "shard:1", "gpu:1,scratch:60"])
        words = [f"-w{chance.choice(cluster.nodes)}", f"--gres={gres}", f"-c{chance.choice([1, 2, 4, 7])}"]
        words += [f"--mem={chance.choice([2, 16, 50])}G", f"-t{chance.choice([100, 1200])}"]
        words += some(chance, 0.5, "-pspare") + some(chance, 0.3, "-Achem", "-qsmall", "-qlong")
        cluster.run("salloc", "--immediate", "--no-shell", *words, user=user, check=False)


def size_options(chance):
    kind, count = chance.choice(["", "", "", "a100:", "a100:", "v100:", "t4:"]), chance.choice(
        [1, 1, 1, 2, 2, 3, 4]
    )
    nodes = some(chance, 0.55, "1", "1", "1", "1", "2", "2", "3", "1-2", "2-4")
    least = int(nodes[0][0]) if nodes else 1
    tasks = chance.choice(
        [
            [],
            [],
            [],
            [f"--ntasks={chance.choice([1, 2, 4, 6, 24])}"],
            [f"--ntasks-per-node={chance.choice([1, 2, 4])}"],
        ]
        + [[f"--ntasks={least * count}", f"--ntasks-per-node={count}"]]
    )
    more = some(chance, 0.15, ",gpumem:10G", ",gpumem:40G", ",scratch:50")
    gpus = chance.choice(
        [[f"--gres=gpu:{kind}{count}{''.join(more)}"]] * 16
        + [[f"--gpus-per-node={kind}{count}"]] * 6
        + [[f"--gpus={kind}{count * least + chance.choice([0, 0, 0, 1, 4])}"]] * 6
        + [[f"--gpus-per-task={kind}{chance.choice([1, 1, 2])}"]] * (6 if tasks else 1)
        + [[f"--gpus={kind}{count * chance.choice([least, 2])}", f"--gpus-per-node={kind}{count}"]]
        + [[f"--gres=gpu:{kind}{count}", f"--gpus-per-task={kind}1"]]
        + [[f"--gpus={kind}{count}", f"--ntasks-per-gpu={chance.choice([1, 2])}"]]
        + [[f"--gres=shard:{chance.choice([1, 3, 4, 6])}"], ["--gres=gpu:v100:1,gpu:t4:1"], ["--exclusive"]]
    )
    cpus = [f"--cpus-per-task={n}" for n in (1, 2, 3, 4, 8, 12)] + ["--cpus-per-gpu=2", "--cpus-per-gpu=5"]
    memory = ["--mem=4G", "--mem=24G", "--mem=70G", "--mem=0", "--mem=500M", "--mem-per-gpu=20G"]
    memory += ["--mem-per-cpu=2G", "--mem-per-cpu=6G"]
    return (
        [f"--nodes={n}" for n in nodes] + tasks + gpus + some(chance, 0.6, *cpus) + some(chance, 0.6, *memory)
    )


def any_request(cluster, chance):
    """A user, and options of sbatch."""
    user = chance.choice(cluster.users)
    words = size_options(chance)
    words += some(
        chance, 0.85, *(f"--time={time}" for time in ["30", "1:00:00", "1:30:00", "8:00:00", "1-12"])
    )
    words += some(
        chance, 0.45, *(f"--partition={name}" for name in [*PARTITIONS, "short,gpu", "condo,spare"])
    )
    words += some(chance, 0.15, *(f"--account={name}" for name in ACCOUNTS), "--account=chem")
    words += some(chance, 0.15, *(f"--qos={name}" for name in QOS))
    features = [
        "nvlink",
        "rack0&pcie",
        "nvlink|rack1",
        "[rack0|rack1]",
        "[nvlink*1&pcie*1]",
        "(rack0|rack1)&nvlink",
    ]
    words += some(chance, 0.12, *(f"--constraint={text}" for text in features))
    for share, name in (0.06, "nodelist"), (0.08, "exclude"):
        words += some(
            chance, share, f"--{name}=" + ",".join(chance.sample(cluster.nodes, chance.choice([1, 1, 2])))
        )
    words += some(chance, 0.08, "--exclusive", "--exclusive", "--exclusive=user")
    words += some(chance, 0.12, "--hint=nomultithread", "--hint=nomultithread", "--threads-per-core=1")
    rare = ["--tmp=10G", "--time-min=20", "--array=1-3", "--array=0-7%2", "--reservation=r", "--mincpus=6"]
    rare += ["--ntasks-per-core=1", "--hint=compute_bound", "--hint=multithread", "--use-min-nodes"]
    words += some(chance, 0.2, *rare)
    words += some(
        chance, 0.02, "--hold", "--begin=now+1hour", "--licenses=matlab", "--switches=1", "--contiguous"
    )
    words += some(chance, 0.2, "--requeue", "--gpu-bind=closest", "--distribution=block", "--mail-type=NONE")
    return user, list({word.split("=")[0]: word for word in reversed(words)}.values())[::-1]
