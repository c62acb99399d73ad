#!/usr/bin/env bash
# Run start-engine beside an ordinary engine. test_start_engine.py gives this its own namespaces.
set -euxo pipefail
start_engine=$1 notes=$2
[ $$ = 1 ]

# A new /run hides the machine's containerd, and takes all that the engines store with it.
resolver=$(realpath -m /etc/resolv.conf)
mount -t tmpfs tmpfs /run
case $resolver in /run/*) install -D /dev/null "$resolver" ;; esac
cd /run
ip link set lo up

until_it_works() {
  for _ in $(seq 300); do "$@" >/dev/null 2>&1 && return; sleep 0.1; done
  "$@"
}
other() { docker --host unix:///run/other.sock "$@"; }
note() {
  { ip -o link show docker0; ip -o -4 address show docker0; other ps -q; } >"$notes/$1.other"
  ip -o link | cut -d : -f 2 >"$notes/$1.links"
  # The other engine's container still reaches the machine through docker0.
  other exec neighbour bash -c ": >/dev/tcp/10.99.0.1/5000"
}

echo '{}' >other.json
dockerd --config-file other.json --host unix:///run/other.sock --pidfile /run/other.pid \
  --data-root /run/other --exec-root /run/other-run --bip 10.99.0.1/24 --iptables=false \
  >"$notes/other.log" 2>&1 &
echo '{version: 0.1, storage: {inmemory: {}}, http: {addr: ":5000"}}' >registry.yml
docker-registry serve registry.yml >"$notes/registry.log" 2>&1 &
# An image of bash alone loads in an instant.
{ echo /bin/bash; ldd /bin/bash | grep -o '/[^ ]*'; } | tar -chf bash.tar -T -
until_it_works other version
until_it_works bash -c ": >/dev/tcp/127.0.0.1/5000"
other import bash.tar shell
other run --detach --interactive --name neighbour shell /bin/bash
until_it_works bash -c "ip link show docker0 | grep 'state UP'"
note before

settings=$("$start_engine" --dir /run/own)
eval "$settings"
note started

docker import bash.tar 127.0.0.1:5000/shell
docker push 127.0.0.1:5000/shell
docker rmi 127.0.0.1:5000/shell
DOCKER_BUILDKIT=1 docker build --network "$HVD_CI_BUILD_NETWORK" --tag built - <<'DOCKERFILE'
FROM 127.0.0.1:5000/shell
RUN ["/bin/bash", "-c", ": >/dev/tcp/127.0.0.1/5000 && echo reached >/proof"]
DOCKERFILE
# shellcheck disable=SC2016
docker run --rm --network none built /bin/bash -c 'echo "$(</proof)"' >"$notes/proof"

"$start_engine" --dir /run/own --stop
note stopped
other rm --force neighbour
