# shellcheck shell=bash
# Runs in a clean root, where /home/sim01 has the program and a ledger. Only an LDAP server knows that user.

rm -rf /tmp/ldap && mkdir -p /tmp/ldap /run/nslcd
cat >/tmp/slapd.conf <<CONF
$(printf 'include /etc/ldap/schema/%s.schema\n' core cosine nis)
moduleload back_mdb
database mdb
suffix dc=example
directory /tmp/ldap
CONF
slapadd -f /tmp/slapd.conf <<LDIF
dn: dc=example
objectClass: domain
dc: example

dn: uid=sim01,dc=example
objectClass: account
objectClass: posixAccount
cn: sim01
uid: sim01
uidNumber: 54321
gidNumber: 54321
homeDirectory: /home/sim01
LDIF
slapd -f /tmp/slapd.conf -h ldapi://%2Ftmp%2Fldap%2Fsocket
printf 'uri ldapi://%%2Ftmp%%2Fldap%%2Fsocket\nbase dc=example\n' >/etc/nslcd.conf
printf 'passwd: files ldap\ngroup: files\nhosts: files\n' >/etc/nsswitch.conf
nslcd
chown -R 54321 /home/sim01
cd /home/sim01 || exit

run() { HOME=/home/sim01 setpriv --reuid=54321 --regid=54321 --clear-groups ./gpu-report "$@"; }

getconf GNU_LIBC_VERSION
mine=$(run --me --state-dir state)
[[ $mine == sim01*GPU-hours* ]]
run ledger compact --state-dir state >/dev/null

# Its own web server and HTTP client, with compression between them.
printf '[serve]\nlisten = 127.0.0.1:0\npublic = yes\n' >serve.conf
run serve --config serve.conf --state-dir state 2>serve.log &
for _ in {1..100}; do
    url=$(grep -o 'http://[0-9.:]*' serve.log) && break
    sleep 0.1
done
question=(--period last-month --by "user,type" --csv)
[[ $(run "${question[@]}" --sidecar "$url" --strict) == "$(run "${question[@]}" --state-dir state)" ]]
echo "${mine%%$'\n'*}"
