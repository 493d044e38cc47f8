#!/bin/sh
# pod.sh HOME CLUSTER MANIFEST: etcd-manager's container. It has a root and a hosts file of its own,
# etcd's programs under /opt, and the host under /rootfs.
set -eu
home=$1 cluster=$2 root=/run/pod
log=/var/log/etcd-$cluster.log
[ "$cluster" != main ] || log=/var/log/etcd.log
exec >>"$log" 2>&1
mount -t tmpfs tmpfs $root
mount --make-unbindable $root
bind() { mkdir -p "$root$2" && mount --rbind "$1" "$root$2"; }
for folder in /bin /dev /lib /lib64 /proc /usr; do [ ! -d $folder ] || bind $folder $folder; done
bind / /rootfs
bind "$home/image/opt" /opt
bind "$home/image/ko-app" /ko-app
bind "/etc/kubernetes/pki/etcd-manager-$cluster" /etc/kubernetes/pki/etcd-manager
mkdir $root/tmp
echo '127.0.0.1 localhost' >$root/etc/hosts
# shellcheck disable=SC2046 # no flag has a space in it
exec chroot $root /ko-app/etcd-manager $(sed -n '/etcd-manager$/,$s/^ *- \(--.*\)/\1/p' "$3" | grep -v -e --log-file -e --also)
