# shellcheck shell=bash
# A stand-in for kubespray's etcd role: the paths, owners, names, ports, timing and kind of unit
# that v2.30.0 leaves, with the events cluster beside the main one. systemd, Docker and etcd are real.

# kubespray_env NODE MEMBERS SUFFIX CLIENT_PORT PEER_PORT TOKEN
kubespray_env() {
  local address ssl=/etc/ssl/etcd/ssl side
  address=https://$(node_ip "$CLUSTER" "$1")
  cat <<EOF
ETCD_NAME=etcd${1#cp}$3
ETCD_DATA_DIR=/var/lib/etcd$3
ETCD_LISTEN_CLIENT_URLS=$address:$4,https://127.0.0.1:$4
ETCD_ADVERTISE_CLIENT_URLS=$address:$4
ETCD_LISTEN_PEER_URLS=$address:$5
ETCD_INITIAL_ADVERTISE_PEER_URLS=$address:$5
ETCD_INITIAL_CLUSTER=$(sed -E "s/cp([0-9])=/etcd\1$3=/g; s/:2380/:$5/g" <<<"$2")
ETCD_INITIAL_CLUSTER_STATE=new
ETCD_INITIAL_CLUSTER_TOKEN=$6
ETCD_PROXY=off
ETCD_HEARTBEAT_INTERVAL=250
ETCD_ELECTION_TIMEOUT=5000
ETCD_AUTO_COMPACTION_RETENTION=8
EOF
  # Ansible spells most booleans as Python does.
  printf '%s\n' ETCD_CLIENT_CERT_AUTH=true ETCD_PEER_CLIENT_CERT_AUTH=True
  for side in ETCD ETCD_PEER; do
    printf '%s\n' "${side}_TRUSTED_CA_FILE=$ssl/ca.pem" \
      "${side}_CERT_FILE=$ssl/member-$1.pem" "${side}_KEY_FILE=$ssl/member-$1-key.pem"
  done
  [[ -n $3 ]] || printf '%s\n' ETCD_ENABLE_V2=true ETCD_EXPERIMENTAL_INITIAL_CORRUPT_CHECK=True \
    ETCDCTL_ENDPOINTS=https://127.0.0.1:2379 \
    "ETCDCTL_CACERT=$ssl/ca.pem" "ETCDCTL_CERT=$ssl/admin-$1.pem" "ETCDCTL_KEY=$ssl/admin-$1-key.pem"
}

# kubespray_files NODE MEMBERS: all that the deployment types share.
kubespray_files() {
  # shellcheck disable=SC2016 # expanded by the inner shell
  logged "$RUN/$1/boot.log" on "$1" sh -ec 'systemctl disable --now kubelet
    ssl=/etc/ssl/etcd/ssl
    install -d -m 700 $ssl /var/lib/etcd /var/lib/etcd-events
    cd /etc/kubernetes/pki/etcd
    cp ca.crt $ssl/ca.pem
    cp ca.key $ssl/ca-key.pem
    cp peer.crt $ssl/member-$0.pem
    cp peer.key $ssl/member-$0-key.pem
    cp healthcheck-client.crt $ssl/admin-$0.pem
    cp healthcheck-client.key $ssl/admin-$0-key.pem
    useradd --system etcd
    chown -R etcd:root /etc/ssl/etcd
    chmod 700 /etc/ssl/etcd
    chmod 640 $ssl/*
    tar -xOf /opt/images/etcd.tar layer.tar | tar -C / -x ./usr/local/bin' "$1"
  kubespray_env "$@" '' 2379 2380 k8s_etcd | on "$1" install -m 640 /dev/stdin /etc/etcd.env
  kubespray_env "$@" -events 2383 2382 k8s_events_etcd | on "$1" install -m 640 /dev/stdin /etc/etcd-events.env
}

# kubespray_settle NODE: there is no metrics port to ask, and the state is `new` only until etcd serves.
kubespray_settle() {
  local port ssl=/etc/ssl/etcd/ssl
  for port in 2379 2383; do
    wait_for 120 "etcd on $1, port $port" on "$1" curl -fs -m 3 --cacert $ssl/ca.pem \
      --cert "$ssl/admin-$1.pem" --key "$ssl/admin-$1-key.pem" "https://127.0.0.1:$port/health"
  done
  on "$1" sed -i s/_STATE=new/_STATE=existing/ /etc/etcd.env /etc/etcd-events.env
}

# kubespray_unit NODE UNIT LINE...
kubespray_unit() {
  printf '%s\n' '[Service]' User=root Restart=always "${@:3}" '[Install]' WantedBy=multi-user.target |
    on "$1" tee "/etc/systemd/system/$2.service" >/dev/null
  logged "$RUN/$1/boot.log" on "$1" systemctl enable --now --no-block "$2"
}

install_kubespray() {
  local unit
  kubespray_files "$@"
  for unit in etcd etcd-events; do
    kubespray_unit "$1" $unit Type=notify NotifyAccess=all RestartSec=10s \
      EnvironmentFile=/etc/$unit.env ExecStart=/usr/local/bin/etcd
  done
}

install_kubespray-docker() {
  local unit name image=$IMAGE_PREFIX/coreos/etcd:v3
  kubespray_files "$@"
  start_docker "$1"
  on "$1" sh -ec "tar -xOf /opt/images/etcd.tar layer.tar | docker import - $image" >/dev/null
  for unit in etcd etcd-events; do
    name=etcd${1#cp}${unit#etcd}
    on "$1" install -m 750 /dev/stdin /usr/local/bin/$unit <<EOF
#!/bin/bash
/usr/bin/docker run --name=$name --net=host --restart=on-failure:5 \\
  -v /etc/ssl/etcd/ssl:/etc/ssl/etcd/ssl:ro -v /var/lib/$unit:/var/lib/$unit:rw \\
  --env-file=/etc/$unit.env \\
  $image /usr/local/bin/etcd "\$@"
EOF
    kubespray_unit "$1" $unit RestartSec=15s EnvironmentFile=-/etc/$unit.env ExecStart=/usr/local/bin/$unit \
      "ExecStartPre=-/usr/bin/docker rm -f $name" "ExecStop=/usr/bin/docker stop $name"
  done
}

# Debian's, on the node's containerd and with no network of its own. Fetched at its first use.
start_docker() {
  if [[ ! -d $DIST/docker ]]; then
    logged "$DIST/install.log" fetch_debs bookworm "$DIST/tmp/debs" docker.io
    dpkg-deb -x "$DIST"/tmp/debs/docker.io_*.deb "$DIST/tmp/docker"
    mv "$DIST/tmp/docker" "$DIST/docker"
    rm -rf "$DIST/tmp"
  fi
  tar -C "$DIST/docker" -c usr/bin/docker usr/sbin/dockerd | on "$1" tar -C / -x
  logged "$RUN/$1/boot.log" on "$1" systemd-run --unit=docker -p Type=notify /usr/sbin/dockerd \
    --containerd=/run/containerd/containerd.sock --bridge=none --iptables=false --ip-masq=false --oom-score-adjust=0
}
