# shellcheck shell=bash
# What scripts/test-packages runs in a root that has only the packages and scripts/cluster.
cd /root || exit
install_ours() { apt-get install -y -qq --reinstall --no-install-recommends ./gpu-report*.deb >/dev/null; }
ledger_sums() { find /shared/gpu-report/ledger -type f -exec sha256sum {} + | sort; }

apt-get update -qq
install_ours
install -d -o gpu-report -m 755 /shared/gpu-report

# Before Slurm is installed, which would bring libraries that the package must ask for itself.
timeout 2 gpu-report serve --state-dir /shared/gpu-report --listen 0 2>serve.log || true
grep 'serving at' serve.log
rm -rf /shared/gpu-report/*
[[ $(stat -c '%U %a' /var/spool/gpu-report) == "root 700" ]]

apt-get install -y -qq --no-install-recommends slurmd slurmctld slurm-client munge >/dev/null
export SLURM_CONF=/cluster/slurm.conf CLUSTER_CONF=PrologFlags=Alloc
scripts/cluster up /cluster 17700 "$(</usr/share/gpu-report/plugstack.conf)"
scripts/cluster user /cluster alice
cd /tmp || exit
runuser -u alice -- srun --nodelist=gpu03 --gres=gpu:2 sleep 2
sleep 6
runuser -u alice -- gpu-report --me --jobs | grep 'gpu03:0-1'
runuser -u gpu-report -- gpu-report sync
gpu-report doctor
cd /root || exit
scripts/cluster down /cluster

before=$(ledger_sums)
[[ -n $before ]]
install_ours
apt-get purge -y -qq gpu-report gpu-report-plugin >/dev/null
[[ $(ledger_sums) == "$before" && -d /var/spool/gpu-report/ready && ! -e /usr/bin/gpu-report ]]
echo "The packages record a job, and leave the ledger alone."
