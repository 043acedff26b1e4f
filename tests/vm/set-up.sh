# shellcheck shell=bash
# Makes the guest a site of one host, gpu01, and follows docs/install.md on it. All of it outlasts a reboot.

echo gpu01 >/etc/hostname
hostname gpu01
echo '127.0.0.1 localhost gpu01' >/etc/hosts
for user in alice bob carol; do useradd --create-home --shell /bin/bash "$user"; done
install -d -m 700 /root/.ssh
ssh-keygen -q -t ed25519 -N '' -f /root/.ssh/id_ed25519
cp /root/.ssh/id_ed25519.pub /root/.ssh/authorized_keys
echo "gpu01 $(</etc/ssh/ssh_host_ed25519_key.pub)" >/root/.ssh/known_hosts
for user in alice bob carol; do install -D -m 644 /root/.ssh/id_ed25519.pub "/home/$user/.ssh/authorized_keys"; done
install /root/libnvidia-ml.so.1 /usr/local/lib
ldconfig

# Mail goes to /var/mail, and nowhere else.
postconf myhostname=gpu01 myorigin=gpu01 mydestination=gpu01 inet_interfaces=loopback-only default_transport=error
echo gpu01 >/etc/mailname

# With only 127.0.0.1, Slurm's getaddrinfo finds no address.
cat >/etc/systemd/system/second-address.service <<UNIT
[Unit]
Before=slurmctld.service slurmd.service nfs-server.service
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=ip address add 127.0.0.2/8 dev lo
[Install]
WantedBy=multi-user.target
UNIT

mkdir -p /srv/shared /shared /etc/nfs.conf.d
echo '/srv/shared 127.0.0.0/8(rw,sync,root_squash,no_subtree_check,fsid=0)' >/etc/exports
printf '[nfsd]\nvers3 = n\ngrace-time = 10\nlease-time = 10\n' >/etc/nfs.conf.d/quick.conf
echo '127.0.0.1:/ /shared nfs vers=4.2,hard,timeo=50,noauto 0 0' >>/etc/fstab
systemctl daemon-reload
systemctl --quiet enable --now second-address nfs-server
systemctl start shared.mount

mkdir -p /opt/slurm/bin
dpkg --listfiles slurm-client | grep '^/usr/bin/' | xargs mv --target-directory=/opt/slurm/bin

cat >/etc/slurm/slurm.conf <<CONF
ClusterName=vm
SlurmctldHost=gpu01
SlurmUser=slurm
StateSaveLocation=/var/lib/slurm/slurmctld
SlurmdSpoolDir=/var/lib/slurm/slurmd
SlurmctldPidFile=/run/slurmctld.pid
SlurmdPidFile=/run/slurmd.pid
SlurmctldLogFile=/var/log/slurm/slurmctld.log
SlurmdLogFile=/var/log/slurm/slurmd.log
ProctrackType=proctrack/cgroup
TaskPlugin=task/cgroup
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
PrologFlags=Alloc
MpiDefault=none
MailProg=/bin/true
MessageTimeout=100
BatchStartTimeout=300
MinJobAge=7200
ReturnToService=2
GresTypes=gpu,shard
Include /etc/slurm/node.conf
PartitionName=gpu Nodes=gpu01 Default=YES
CONF
printf 'CgroupPlugin=cgroup/v2\nConstrainDevices=yes\n' >/etc/slurm/cgroup.conf
systemctl --quiet enable slurmctld slurmd

dpkg --install /root/*.deb
install -d -o gpu-report -m 755 /srv/shared/gpu-report
sed '/^optional/s|$| driver_dir=/var/lib/simulated/driver|' /usr/share/gpu-report/plugstack.conf >/etc/slurm/plugstack.conf
