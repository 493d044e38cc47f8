# shellcheck shell=bash
# An etcd cluster with no Kubernetes on it. kubeadm only issues the certificates.

# bare_cluster LAYOUT...: one node for each word.
bare_cluster() {
  local i node members=()
  for ((i = 1; i <= $#; i++)); do members+=("cp$i=https://$(node_ip "$CLUSTER" "cp$i"):2380"); done
  for ((i = 1; i <= $#; i++)); do
    node=cp$i
    new_machine "$node" etcd pause
    say "$node: etcd as ${!i}"
    issue_certificates "$node" "$(IFS=, && echo "${members[*]}")"
    [[ $node != cp1 ]] || export_pki
    "install_${!i}" "$node" "$(IFS=, && echo "${members[*]}")"
  done
  for ((i = 1; i <= $#; i++)); do
    [[ ${!i} == external ]] || on "cp$i" rm -r /etc/kubernetes
    if [[ ${!i} == kubespray* ]]; then
      kubespray_settle "cp$i"
    else
      wait_for 120 "etcd on cp$i" on "cp$i" curl -fs -m 3 http://127.0.0.1:2381/health
    fi
  done
}

# issue_certificates NODE MEMBERS: as in kubeadm's guide to external etcd.
issue_certificates() {
  local node=$1 k8s etcd name
  read -r k8s etcd <"$DIST/versions"
  on "$node" tee /root/kubeadm.yaml >/dev/null <<EOF
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: $(node_ip "$CLUSTER" "$node")}
$(registration "$node")
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: $k8s
imageRepository: $IMAGE_PREFIX
etcd:
  local:
    imageTag: $etcd-0
    extraArgs:
    - {name: initial-cluster, value: "$2"}
    - {name: initial-cluster-state, value: new}
EOF
  [[ $node == cp1 ]] ||
    on cp1 tar -C /etc/kubernetes -c pki/etcd/ca.{crt,key} | on "$node" tar -C /etc/kubernetes -x
  for name in ca server peer healthcheck-client; do
    logged "$RUN/$node/kubeadm.log" on "$node" kubeadm init phase certs "etcd-$name" --config /root/kubeadm.yaml
  done
}

install_external() {
  local node=$1
  # Not the usual folder, so that whoever looks for the manifest has to ask the kubelet.
  on "$node" mkdir -p /etc/systemd/system/kubelet.service.d /etc/kubelet.d
  on "$node" tee /etc/systemd/system/kubelet.service.d/kubelet.conf >/dev/null <<EOF
$(kubelet_config)
authentication: {anonymous: {enabled: false}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
address: 127.0.0.1
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
staticPodPath: /etc/kubelet.d
EOF
  on "$node" tee /etc/systemd/system/kubelet.service.d/20-etcd-service-manager.conf >/dev/null <<EOF
[Service]
ExecStart=
ExecStart=/usr/bin/kubelet --config=/etc/systemd/system/kubelet.service.d/kubelet.conf
Restart=always
EOF
  logged "$RUN/$node/kubeadm.log" on "$node" kubeadm init phase etcd local --config /root/kubeadm.yaml
  on "$node" sh -ec 'mv /etc/kubernetes/manifests/etcd.yaml /etc/kubelet.d/
    systemctl daemon-reload
    systemctl restart kubelet'
}

# member_settings NODE MEMBERS: as variables.
member_settings() {
  local address
  address=$(node_ip "$CLUSTER" "$1")
  cat <<EOF
ETCD_LISTEN_PEER_URLS="https://$address:2380"
ETCD_LISTEN_CLIENT_URLS="https://127.0.0.1:2379,https://$address:2379"
ETCD_LISTEN_METRICS_URLS="http://127.0.0.1:2381"
ETCD_INITIAL_ADVERTISE_PEER_URLS="https://$address:2380"
ETCD_ADVERTISE_CLIENT_URLS="https://$address:2379"
ETCD_INITIAL_CLUSTER="$2"
ETCD_CERT_FILE="/etc/etcd/pki/server.crt"
ETCD_KEY_FILE="/etc/etcd/pki/server.key"
ETCD_TRUSTED_CA_FILE="/etc/etcd/pki/ca.crt"
ETCD_CLIENT_CERT_AUTH="true"
ETCD_PEER_CERT_FILE="/etc/etcd/pki/peer.crt"
ETCD_PEER_KEY_FILE="/etc/etcd/pki/peer.key"
ETCD_PEER_TRUSTED_CA_FILE="/etc/etcd/pki/ca.crt"
ETCD_PEER_CLIENT_CERT_AUTH="true"
EOF
}

# start_service NODE: also takes the kubelet away, which such a machine would not have.
start_service() {
  logged "$RUN/$1/boot.log" on "$1" sh -ec 'install -d /etc/etcd/pki
    cd /etc/kubernetes/pki/etcd
    install -o etcd -g etcd -m 600 ca.crt server.* peer.* /etc/etcd/pki/
    systemctl disable --now kubelet
    rm /etc/systemd/system/kubelet.service /usr/bin/kubelet
    systemctl daemon-reload
    systemctl enable etcd
    systemctl start --no-block etcd'
}

install_debian() {
  # The package starts a cluster of one, whose data would outweigh the settings.
  logged "$RUN/$1/boot.log" on "$1" sh -ec 'dpkg -i /opt/debs/*.deb
    systemctl stop etcd
    rm -rf /var/lib/etcd/default'
  member_settings "$@" | on "$1" tee -a /etc/default/etcd >/dev/null
  start_service "$1"
}

# A stand-in: Debian's binaries, in the places and under the kind of unit that RHEL's package has.
install_rhel() {
  # shellcheck disable=SC2016 # expanded by the inner shell
  logged "$RUN/$1/boot.log" on "$1" sh -ec 'for deb in /opt/debs/*.deb; do dpkg-deb -x "$deb" /tmp/etcd; done
    mv /tmp/etcd/usr/bin/* /usr/bin/
    useradd --system --home-dir /var/lib/etcd etcd
    install -d -o etcd -g etcd /var/lib/etcd
    install -d /etc/etcd'
  on "$1" tee /usr/lib/systemd/system/etcd.service >/dev/null <<'EOF'
[Unit]
Description=Etcd Server
After=network.target
[Service]
Type=notify
User=etcd
WorkingDirectory=/var/lib/etcd/
EnvironmentFile=-/etc/etcd/etcd.conf
ExecStart=/bin/bash -c "GOMAXPROCS=$(nproc) /usr/bin/etcd"
Restart=on-failure
[Install]
WantedBy=multi-user.target
EOF
  on "$1" tee /etc/etcd/etcd.conf >/dev/null <<EOF
#[Member]
ETCD_NAME="$1"
ETCD_DATA_DIR="/var/lib/etcd/default.etcd"
#ETCD_WAL_DIR=""
$(member_settings "$@")
EOF
  start_service "$1"
}
