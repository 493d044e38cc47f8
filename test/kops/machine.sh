#!/bin/sh
# machine.sh HOME NAME: process 1 of a kops-shaped host, in namespaces of its own. It stands in for
# the kubelet, and ends, with all that it started, when its input does.
set -eu
home=$1
hostname "$2"
mount --make-rprivate /
for folder in /run /mnt /var/lib /var/log; do mount -t tmpfs tmpfs $folder; done
mkdir /run/etc /run/etc.work /run/pod /var/lib/kubelet
mount -t overlay overlay -o lowerdir=/etc,upperdir=/run/etc,workdir=/run/etc.work /etc
rm -rf /etc/kubernetes /etc/fstab
mkdir -p /etc/kubernetes/manifests
echo 'staticPodPath: /etc/kubernetes/manifests' >/var/lib/kubelet/config.yaml
mount --make-rshared /
set +e

for cluster in main events cilium; do
  manifest=/etc/kubernetes/manifests/etcd-$cluster-control-plane.manifest
  while sleep 0.3; do
    [ -e "$manifest" ] || continue
    setsid unshare --mount --propagation slave sh "$home/pod.sh" "$home" $cluster "$manifest" &
    pod=$!
    while [ -e "$manifest" ] && kill -0 $pod; do sleep 0.3; done
    kill -KILL -$pod
    wait $pod
  done 2>/dev/null &
done
echo ready
exec 3<&0
{ read -r _ <&3; } &
wait $!
