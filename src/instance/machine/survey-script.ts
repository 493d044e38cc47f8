import { SAY, WIDE_PATH } from '../../host/scripts.ts';

export const KUBELET_CONFIG = '/var/lib/kubelet/config.yaml';
export const OPENSHIFT_CERTIFICATES = '/etc/kubernetes/static-pod-resources/etcd-certs';
/** Its bootstrap leaves this, until the next boot. */
export const CLUSTER_API_MARK = '/run/cluster-api';

/**
 * Prints lines of "key value", then the mark "$1" and the content of each file that a "file" line
 * named. One `cat` reads them all: its own environment, which is the mark, goes between them.
 * The addresses are listed meanwhile, on standard error.
 */
export const SURVEY_SCRIPT = `${SAY}
${WIDE_PATH}
mark=$1
set --
{ ip -o addr || ifconfig -a; } >&2 2>/dev/null &
say cwd "$PWD"
if [ -r /proc/self/stat ]; then
  for found in $(grep -s -l -E 'etcd|^kubelet$|^kube-apiserver$|^k3s' /proc/[0-9]*/comm); do
    p=\${found%/comm}
    say pid "\${p#/proc/}"
    set -- "$@" "$p/stat" "$p/cmdline" "$p/cgroup"
    while IFS=: read -r _ controller group; do
      case $controller in
        '') state=/sys/fs/cgroup$group/cgroup.events ;;
        freezer) state=/sys/fs/cgroup/freezer$group/freezer.state ;;
        *) continue ;;
      esac
      while read -r line; do
        case $line in FROZEN | 'frozen 1') say frozen "$p" ;; esac
      done <"$state"
    done <"$p/cgroup"
    [ -e "$p/root" ] || continue
    set -- "$@" "$p/environ"
    if cd -P "$p/cwd" && [ "$PWD" -ef . ]; then cwd=$PWD; else cwd=$(readlink "$p/cwd"); fi
    cd /
    say "$p/cwd" "$cwd"
    [ "$p/ns/net" -ef /proc/self/ns/net ] || say own-network "$p"
    [ "$p/ns/mnt" -ef /proc/self/ns/mnt ] || set -- "$@" "$p/mountinfo"
  done
  [ -r /proc/1/stat ] || say hidden yes
  for f in /proc/sys/net/ipv[46]/ip_nonlocal_bind; do
    read -r line <"$f" && say nonlocal-bind "$line"
  done
  read -r uptime _ </proc/uptime && say uptime "$uptime"
  set -- "$@" /proc/self/mountinfo /proc/sys/kernel/hostname /proc/sys/kernel/random/boot_id
else
  say hostname "$(uname -n)"
  mount | sed 's/^/mount /'
  table=$(ps -A -o pid= -o stat= -o comm=) || say hidden yes
  printf '%s\\n' "$table" | grep etcd | while read -r pid state _; do
    say ps "$pid $state"
    say "$pid/args" "$(ps -ww -o args= -p "$pid")"
    say "$pid/env" "$(ps eww -o args= -p "$pid")"
    say "$pid/cwd" "$(lsof -a -p "$pid" -d cwd -Fn | sed -n 's/^n//p')"
  done
fi 2>/dev/null
date '+clock %s%N'
for f in /etc/systemd/system/*.mount /etc/systemd/system/*.wants/*.mount \\
  /etc/systemd/system/*.requires/*.mount; do
  [ -f "$f" ] && say mount-unit "$f"
done
for d in /etc /run /usr/local/lib /usr/lib /lib; do
  d=$d/systemd/system
  for f in "$d"/etcd.service "$d"/etcd[-@]*.service "$d"/*.wants/etcd@*.service \\
    "$d"/etcd@*.service.d; do
    [ -f "$f" ] || [ -d "$f" ] && say unit "$f"
  done
  for f in "$d"/kubelet.service "$d"/kubelet.service.d/*.conf; do
    [ -f "$f" ] && set -- "$@" "$f"
  done
done
command -v kubelet >/dev/null && say kubelet yes
for f in /etc/rancher/k3s /etc/rancher/rke2 ${OPENSHIFT_CERTIFICATES} ${CLUSTER_API_MARK} \\
  /etc/kubernetes /etc/kubernetes/pki/etcd ${KUBELET_CONFIG}; do
  [ -e "$f" ] && say exists "$f"
done
wait $! || set -- "$@" /proc/net/fib_trie /proc/net/if_inet6
[ -r /proc/self/stat ] || exit 0
set -- "$@" /etc/machine-id /etc/fstab ${KUBELET_CONFIG}
for f; do
  shift
  say file "$f"
  set -- "$@" /proc/self/environ "$f"
done
env -i "$mark" "PATH=$PATH" cat "$@" 2>/dev/null
exit 0`;
