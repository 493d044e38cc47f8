# shellcheck shell=bash
# A machine: its disk, its boot and its power switch.

# make_disk NODE: what a provisioner would put on a new machine.
make_disk() {
  local node=$1 dir=$RUN/$1 root=$RUN/$1/upper unit
  rm -rf --one-file-system "$dir"
  mkdir -p "$dir"/{work,root} "$root"/etc/{ssh,kubernetes/manifests,systemd/system/multi-user.target.wants}
  # /var is a plain folder: containerd's overlays cannot sit on another overlay.
  cp -a "$DIST/rootfs/var" "$dir/var"
  echo "$node" >"$root/etc/hostname"
  hosts_file >"$root/etc/hosts"
  echo "nameserver 127.0.0.1" >"$root/etc/resolv.conf"
  tr -d - </proc/sys/kernel/random/uuid >"$root/etc/machine-id"

  # A replaced machine has a new host key, as it would in life.
  ssh-keygen -q -t ed25519 -N '' -C "$node" -f "$root/etc/ssh/ssh_host_ed25519_key"
  sed -i "/^$node,/d" "$RUN/ssh/known_hosts"
  echo "$node,$(node_ip "$PUBLIC" "$node"),$(node_ip "$CLUSTER" "$node") $(<"$root/etc/ssh/ssh_host_ed25519_key.pub")" \
    >>"$RUN/ssh/known_hosts"
  put "$root/etc/ssh/authorized_keys" <"$RUN/ssh/id_ed25519.pub"
  put "$root/etc/ssh/sshd_config.d/rig.conf" <<EOF
HostKey /etc/ssh/ssh_host_ed25519_key
AuthorizedKeysFile /etc/ssh/authorized_keys
PasswordAuthentication no
EOF
  # Besides root there is "ops", who has to go through sudo.
  echo 'ops ALL=(ALL) NOPASSWD: ALL' | put "$root/etc/sudoers.d/ops"

  # The kernel is shared: mask whatever would reconfigure it, and what only adds load.
  for unit in systemd-{sysctl,binfmt,modules-load,pstore,random-seed,remount-fs,timesyncd}.service \
    proc-sys-fs-binfmt_misc.{automount,mount} sys-kernel-{debug,tracing,config}.mount \
    sys-fs-fuse-connections.mount dev-hugepages.mount getty.target timers.target \
    {haproxy,nftables,e2scrub_reap}.service; do
    ln -s /dev/null "$root/etc/systemd/system/$unit"
  done
  # Keep journald away from the host's kernel log and audit switch.
  printf '[Journal]\nReadKMsg=no\nAudit=\n' | put "$root/etc/systemd/journald.conf.d/rig.conf"
  ln -s /dev/null "$root/etc/systemd/system/systemd-journald-audit.socket"

  # Works without CAP_SYS_RESOURCE, which sandboxes and CI runners often lack.
  printf '[Service]\nExecStartPre=\nOOMScoreAdjust=0\nLimitNOFILE=%s\n' "$(ulimit -Hn)" |
    put "$root/etc/systemd/system/containerd.service.d/rig.conf"
  put "$root/etc/containerd/config.toml" <<EOF
version = 2
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "$IMAGE_PREFIX/pause:3.10.1"
  restrict_oom_score_adj = true
  disable_apparmor = true
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
  runtime_type = "io.containerd.runc.v2"
EOF
  echo 'runtime-endpoint: unix:///run/containerd/containerd.sock' >"$root/etc/crictl.yaml"
  # Static pods use the host network. This only lets the Node report Ready.
  echo '{"cniVersion": "0.3.1", "name": "none", "plugins": [{"type": "loopback"}]}' |
    put "$root/etc/cni/net.d/10-none.conflist"

  # The same arrangement as the kubelet and kubeadm distribution packages.
  put "$root/etc/systemd/system/kubelet.service" <<'EOF'
[Unit]
Description=kubelet
After=containerd.service
StartLimitIntervalSec=0
[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=/usr/bin/kubelet --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf \
  --kubeconfig=/etc/kubernetes/kubelet.conf --config=/var/lib/kubelet/config.yaml $KUBELET_KUBEADM_ARGS
Restart=always
RestartSec=10
[Install]
WantedBy=multi-user.target
EOF
  ln -s ../kubelet.service "$root/etc/systemd/system/multi-user.target.wants/"
}

# Internal: pid 1 of a node, until it becomes systemd. Every mount made here is
# private to the node's mount namespace and disappears with it.
cmd__init() {
  local node=$1 dir=$RUN/$1 root=$RUN/$1/root type point controllers name spec
  [[ $$ == 1 ]] || die "_init is internal"
  mount -t overlay overlay -o "lowerdir=$DIST/rootfs,upperdir=$dir/upper,workdir=$dir/work" "$root"
  cd "$root"
  mount --bind "$dir/var" var
  mount -t tmpfs -o mode=755 tmpfs run
  mkdir -p opt/images
  mount --bind -o ro "$DIST/images" opt/images

  mount -t tmpfs -o mode=755 tmpfs dev
  for spec in null:1:3 zero:1:5 full:1:7 random:1:8 urandom:1:9 tty:5:0 kmsg:1:3; do # kmsg is a null device
    IFS=: read -r -a spec <<<"$spec"
    mknod -m 666 "dev/${spec[0]}" c "${spec[1]}" "${spec[2]}"
  done
  mkdir dev/pts dev/shm
  mount -t devpts -o newinstance,ptmxmode=666,mode=620,gid=5 devpts dev/pts
  ln -s pts/ptmx dev/ptmx

  # Only the network sysctls, which are per namespace, can be written. kubelet
  # insists on six machine-wide ones, so it is shown stand-in files instead.
  mount -t proc proc proc
  mount --bind proc/sys/net proc/sys/net
  mount --rbind proc/sys proc/sys
  mount -o remount,bind,ro proc/sys
  for name in vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops \
    kernel/keys/root_maxkeys kernel/keys/root_maxbytes; do
    put "run/sysctl/$name" <"/proc/sys/$name"
    mount --bind "run/sysctl/$name" "proc/sys/$name"
  done

  # Mounted from inside the cgroup namespace, these show the node's subtree only.
  mount -t sysfs -o ro sysfs sys
  mount -t tmpfs -o mode=755 tmpfs sys/fs/cgroup
  while read -r type point controllers _; do
    mkdir -p ".$point"
    mount -t "$type" -o "$controllers" "$type" ".$point"
    if [[ $controllers == *,* ]]; then
      for name in ${controllers//,/ }; do ln -s "${point##*/}" "sys/fs/cgroup/$name"; done
    fi
  done <"$dir/cgroups"
  mount -o remount,ro sys/fs/cgroup

  echo "$node" >/proc/sys/kernel/hostname # per uts namespace
  echo 1 >/proc/sys/net/ipv4/ip_forward   # per network namespace; kubeadm requires it
  mkdir -p .host
  pivot_root . .host
  export PATH=$NODE_PATH
  hash -r
  umount -l /.host
  rmdir /.host
  mount --make-rshared /
  id ops >/dev/null 2>&1 || useradd -m -s /bin/bash -p '*' ops
  # A node must not be able to set the shared clock or load kernel modules.
  exec env -i container=kubeadm-rig setpriv --bounding-set=-sys_time,-sys_module /sbin/init
}

is_running() { live_pid "$RUN/$1/init.pid" >/dev/null; }

# on NODE CMD...: run a command inside a node, with a clean environment.
on() {
  local pid
  pid=$(live_pid "$RUN/$1/init.pid") || die "$1 is not running"
  shift
  nsenter --target "$pid" --all --root --wd \
    /usr/bin/env -i "PATH=$NODE_PATH" HOME=/root "TERM=${TERM:-dumb}" "$@"
}

power_on() {
  local node=$1 dir=$RUN/$1 cgroup outer init
  make_cgroups "$node"
  plug "$node" "$((10 + ${node#cp}))"
  (
    while read -r _ _ _ cgroup; do echo "$BASHPID" >"$cgroup/cgroup.procs"; done <"$dir/cgroups"
    RIG_HOME=$RIG_HOME RIG_DIST=$DIST exec setsid nsenter "--net=/run/netns/$TAG-$node" \
      unshare --pid --mount --uts --ipc --cgroup --kill-child "$SELF" _init "$node"
  ) </dev/null >>"$dir/boot.log" 2>&1 &
  outer=$!
  save_pid "$dir/outer.pid" "$outer"
  wait_for 10 "$node to start (see $dir/boot.log)" grep -q . "/proc/$outer/task/$outer/children"
  init=$(<"/proc/$outer/task/$outer/children")
  save_pid "$dir/init.pid" "${init// /}"
  wait_for 20 "systemd on $node (see $dir/boot.log)" grep -qx systemd "/proc/${init// /}/comm"
  wait_for 60 "sshd on $node" on "$node" systemctl is-active ssh
  wait_for 60 "containerd on $node" on "$node" systemctl is-active containerd
}

power_off() {
  local node=$1 dir=$RUN/$1 cgroup
  unplug "$node"           # first, so that peers see silence and not a TCP reset
  stop_pid "$dir/init.pid" # ending pid 1 ends its whole pid namespace
  stop_pid "$dir/outer.pid"
  [[ -e $dir/cgroups ]] || return 0
  while read -r _ _ _ cgroup; do
    wait_for 30 "$cgroup to empty" remove_cgroup "$cgroup"
  done <"$dir/cgroups"
  rm "$dir/cgroups"
}

# new_machine NODE [IMAGE...]: by default with every image.
new_machine() {
  local node=$1 image
  say "$node: booting"
  power_off "$node"
  make_disk "$node"
  power_on "$node"
  for image in "$DIST"/images/*.tar; do
    [[ $# == 1 || " ${*:2} " == *" $(basename "$image" .tar) "* ]] || continue
    logged "$RUN/$node/boot.log" on "$node" ctr -n k8s.io images import "/opt/images/${image##*/}"
  done
}
