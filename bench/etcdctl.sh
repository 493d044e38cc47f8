#!/usr/bin/env bash
# What an expert would script with etcdctl, on a lab whose first host is healthy and leads.
#   etcdctl.sh LAB look|repair|recover|backup
# The caller puts etcdctl on PATH, and its certificates in ETCDCTL_*.
set -euo pipefail
cd "$1/hosts"

declare -A client peer
for host in *; do
  while IFS='=' read -r name value; do
    case $name in
      ETCD_ADVERTISE_CLIENT_URLS) client[$host]=$value ;;
      ETCD_INITIAL_ADVERTISE_PEER_URLS) peer[$host]=$value ;;
    esac
  done <"$host/etcd.env"
done

on() { etcdctl --endpoints "${client[$1]}" "${@:2}"; }

# With a member that does not answer, three of these fail, and that is their finding.
five_questions() {
  local question
  on cp1 member list
  for question in status health hashkv; do etcdctl endpoint "$question" "$@" || failed=$((failed + 1)); done
  on cp1 alarm list
}

until_it_works() {
  local tries
  for ((tries = 0; tries < 1200; tries++)); do
    "$@" && return
    sleep 0.05
  done
  return 1
}

# The port is tried first, since gRPC waits a whole second after a refused connection.
serves() { (exec 3<>"/dev/tcp/127.0.0.1/${client[$1]##*:}") && on "$1" get probe; }
await() { for host; do until_it_works serves "$host"; done; }

join() {
  local said id
  said=$(until_it_works on cp1 member add "$1" --learner --peer-urls "${peer[$1]}")
  read -r _ id _ <<<"$said"
  sed -i '/^ETCD_INITIAL_CLUSTER\(_STATE\)\?=/d' "$1/etcd.env"
  grep -E '^ETCD_INITIAL_CLUSTER(_STATE)?=' <<<"$said" | tr -d '"' >>"$1/etcd.env"
  "$1/start"
  until_it_works on cp1 member promote "$id"
}

restart_first() { cp1/stop && cp1/start && await cp1; }

failed=0
case $2 in
  look) five_questions --endpoints "${client[cp1]}" --cluster ;;
  backup) on cp1 snapshot save ../etcdctl.db ;;
  repair)
    # The expert knows that cp3 is down, and does not wait for it.
    members=$(five_questions --endpoints "${client[cp1]},${client[cp2]}")
    on cp1 snapshot save ../etcdctl.db
    until_it_works on cp1 member remove "$(sed -n 's/, started, cp3,.*//p' <<<"$members")"
    join cp3
    await cp3
    five_questions --endpoints "${client[cp1]}" --cluster
    ;;
  recover)
    echo ETCD_FORCE_NEW_CLUSTER=true >>cp1/etcd.env
    restart_first
    # Left in place, the flag would evict the others at the next restart.
    sed -i /^ETCD_FORCE_NEW_CLUSTER=/d cp1/etcd.env
    restart_first
    join cp2
    join cp3
    await cp1 cp2 cp3
    ;;
esac
exit "$failed"
