# shellcheck shell=bash
# The two bridges and the load balancer.

node_ip() { echo "$1.$((10 + ${2#cp}))"; }
check_name() { [[ ${1:-} =~ ^cp[1-9]$ ]] || die "a node is named cp1 to cp9"; }

hosts_file() {
  local node
  echo "127.0.0.1 localhost"
  for node in cp{1..9}; do echo "$(node_ip "$PUBLIC" "$node") $node"; done
}

# plug NAME HOST_PART: a network namespace with one interface on each bridge.
# MAC addresses are fixed so that ARP caches survive a node being replaced.
plug() {
  local ns=$TAG-$1 i nets=("$PUBLIC" "$CLUSTER")
  ip netns add "$ns"
  ip -n "$ns" link set lo up
  for i in 0 1; do
    ip -n "$TAG-hub" link add "$1-$i" type veth peer name "eth$i" netns "$ns"
    ip -n "$TAG-hub" link set "$1-$i" master "br$i" up
    ip -n "$ns" link set "eth$i" address "$(printf '02:00:c6:12:%02x:%02x' "$i" "$2")" addrgenmode none
    ip -n "$ns" addr add "${nets[i]}.$2/24" dev "eth$i"
    ip -n "$ns" link set "eth$i" up
  done
  ip -n "$ns" route add default via $PUBLIC.1 # a dead end: the hub has no way out
}

unplug() {
  local i
  for i in 0 1; do ip -n "$TAG-hub" link del "$1-$i" 2>/dev/null || true; done
  [[ ! -e /run/netns/$TAG-$1 ]] || ip netns del "$TAG-$1"
}

start_network() {
  local hub=$TAG-hub node
  ip netns add "$hub"
  ip -n "$hub" link set lo up
  ip -n "$hub" link add br0 address 02:00:c6:12:00:01 up type bridge
  ip -n "$hub" link add br1 address 02:00:c6:12:01:64 up type bridge
  ip -n "$hub" addr add $PUBLIC.1/24 dev br0
  ip -n "$hub" addr add "${ENDPOINT%:*}/24" dev br1
  plug admin 2

  # The usual kubeadm load balancer: TCP, round robin, checked on /readyz.
  {
    cat <<EOF
global
  maxconn 1000
  nbthread 1
defaults
  mode tcp
  timeout connect 2s
  timeout client 1h
  timeout server 1h
  option redispatch 1
listen apiserver
  bind $ENDPOINT
  balance roundrobin
  option httpchk GET /readyz
  default-server check check-ssl verify none inter 2s rise 1 fall 2 on-marked-down shutdown-sessions
EOF
    for node in cp{1..9}; do echo "  server $node $(node_ip "$CLUSTER" "$node"):6443"; done
  } | put "$RUN/lb/haproxy.cfg"
  # shellcheck disable=SC2016 # expanded by the inner shell
  setsid nsenter "--net=/run/netns/$hub" unshare --mount sh -ec '
    mount --bind "$1" "$0/mnt"
    exec chroot "$0" /usr/sbin/haproxy -db -f /mnt/haproxy.cfg' "$DIST/rootfs" "$RUN/lb" \
    </dev/null >"$RUN/lb/haproxy.log" 2>&1 &
  save_pid "$RUN/haproxy.pid" $!
}
