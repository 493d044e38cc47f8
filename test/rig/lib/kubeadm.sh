# shellcheck shell=bash
# kubeadm init and join.

kubelet_config() {
  cat <<EOF
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
# Makes kubelet tolerate not being allowed to set rlimits and OOM scores.
featureGates: {KubeletInUserNamespace: true}
makeIPTablesUtilChains: false
# The disk is the host's. However full it is, evict nothing and keep the images.
localStorageCapacityIsolation: false
imageGCHighThresholdPercent: 100
evictionHard: {nodefs.available: 0%, nodefs.inodesFree: 0%, imagefs.available: 0%}
EOF
}

# The part of the configuration that init and join share.
registration() {
  cat <<EOF
nodeRegistration:
  name: $1
  criSocket: unix:///run/containerd/containerd.sock
  imagePullPolicy: Never
  ignorePreflightErrors: [SystemVerification, NumCPU, Swap]
  kubeletExtraArgs:
  - {name: node-ip, value: $(node_ip "$CLUSTER" "$1")}
EOF
}

kubeadm_init() {
  local k8s etcd
  read -r k8s etcd <"$DIST/versions"
  say "cp1: kubeadm init"
  on cp1 tee /root/kubeadm.yaml >/dev/null <<EOF
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: $(node_ip "$CLUSTER" cp1)}
skipPhases: [addon]
$(registration cp1)
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: $k8s
imageRepository: $IMAGE_PREFIX
controlPlaneEndpoint: $ENDPOINT
networking: {serviceSubnet: $SERVICES}
etcd:
  local: {imageTag: $etcd-0}
---
$(kubelet_config)
EOF
  logged "$RUN/cp1/kubeadm.log" on cp1 timeout 400 kubeadm init --config /root/kubeadm.yaml
  (umask 077 && on cp1 cat /etc/kubernetes/admin.conf >"$RUN/admin.conf")
  export_pki
  park cp1 kube-scheduler
}

# Give the admin a client certificate for etcd.
export_pki() {
  mkdir "$RUN/pki"
  on cp1 tar -C /etc/kubernetes/pki/etcd -c ca.crt healthcheck-client.{crt,key} | tar -C "$RUN/pki" -x
}

# park NODE COMPONENT...: stop static pods that etcd tests do not need.
park() {
  local node=$1 name
  shift
  [[ ${RIG_FULL:-} != 1 ]] || return 0
  on "$node" mkdir -p /root/parked
  for name in "$@"; do on "$node" mv "/etc/kubernetes/manifests/$name.yaml" /root/parked/; done
}

# Print the first node, other than the one given, whose API server is ready.
find_sponsor() {
  local node
  for node in cp{1..9}; do
    if [[ $node != "$1" ]] && is_running "$node" && on "$node" kubectl --kubeconfig /etc/kubernetes/admin.conf \
      --server "https://$(node_ip "$CLUSTER" "$node"):6443" --request-timeout 5s get --raw /readyz >/dev/null 2>&1; then
      echo "$node"
      return
    fi
  done
  return 1
}

kubeadm_join() {
  local node=$1 sponsor token hash
  wait_for 60 "a working control-plane node to join through" find_sponsor "$node"
  sponsor=$(find_sponsor "$node")
  say "$node: kubeadm join, with certificates from $sponsor"
  # The token is signed, and the kubelet's certificate issued, by a controller
  # manager. If the only one has gone with its node, the sponsor takes over.
  if on "$sponsor" test -e /root/parked/kube-controller-manager.yaml &&
    ! { [[ $node != cp1 ]] && is_running cp1 && on cp1 test -e /etc/kubernetes/manifests/kube-controller-manager.yaml; }; then
    on "$sponsor" mv /root/parked/kube-controller-manager.yaml /etc/kubernetes/manifests/
  fi
  read -r token hash < <(on "$sponsor" kubeadm token create --ttl 15m --print-join-command | awk '{print $5, $7}') ||
    die "could not create a bootstrap token on $sponsor"
  on "$sponsor" tar -C /etc/kubernetes -c pki/{ca,front-proxy-ca,etcd/ca}.{crt,key} pki/sa.{key,pub} |
    on "$node" tar -C /etc/kubernetes -x
  on "$node" tee /root/kubeadm.yaml >/dev/null <<EOF
apiVersion: kubeadm.k8s.io/v1beta4
kind: JoinConfiguration
controlPlane:
  localAPIEndpoint: {advertiseAddress: $(node_ip "$CLUSTER" "$node")}
discovery:
  bootstrapToken: {apiServerEndpoint: "$ENDPOINT", token: "$token", caCertHashes: ["$hash"]}
$(registration "$node")
EOF
  logged "$RUN/$node/kubeadm.log" on "$node" timeout 400 kubeadm join --config /root/kubeadm.yaml
  park "$node" kube-scheduler
  [[ $node == cp1 ]] || park "$node" kube-controller-manager
}

# Ask the processes as well as Kubernetes: a pod's status can be left over from
# the machine that had the name before.
pods_ready() {
  local node
  for node in "$@"; do
    on "$node" curl -fsk -m 3 http://127.0.0.1:2381/readyz &&
      on "$node" curl -fsk -m 3 "https://$(node_ip "$CLUSTER" "$node"):6443/readyz" &&
      (cmd_admin kubectl --request-timeout 10s -n kube-system get pod "etcd-$node" "kube-apiserver-$node" -o json) |
      jq -e '[.items[] | select(.metadata.deletionTimestamp == null) | .status.conditions[]?
              | select(.type == "Ready" and .status == "True")] | length == 2' || return
  done
}
