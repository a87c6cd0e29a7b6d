#!/bin/busybox sh
# The lab's first process. Its root is the outer machine's, read-only, under an overlay on a scratch disk.
set -e
/bin/busybox --install -s /bin
mkdir -p /dev /proc /root /scratch
mount -t proc proc /proc
mount -t devtmpfs dev /dev
for module in /modules/*.ko; do insmod "$module" || true; done

share() { mkdir -p "$2" && mount -t 9p -o "trans=virtio,version=9p2000.L,msize=512000,$3" "$1" "$2"; }
share outer /outer ro,cache=loose
mount -t ext4 -o noatime,nobarrier,noinit_itable /dev/vda /scratch
mkdir /scratch/upper /scratch/work
mount -t overlay -o lowerdir=/outer,upperdir=/scratch/upper,workdir=/scratch/work root /root

# Data directories get a real ext4 filesystem.
mkdir -m 1777 /scratch/tmp
mount --bind /scratch/tmp /root/var/tmp
mount -t tmpfs -o mode=755 run /root/run
share job /root/run/lab cache=none
mkdir -p /root/usr/lib/modules
share modules /root/usr/lib/modules ro,cache=loose
index=0
while read -r path; do
  share "share$index" "/root$path" cache=mmap
  index=$((index + 1))
done < /root/run/lab/shares

hostname lab
ip link set lo up
if [ -e /root/run/lab/brood-lab.service ]; then
  # The outer machine's disks and container markers would mislead systemd.
  rm -f /root/etc/fstab /root/.dockerenv
  # Rebuilding caches and emptying /tmp would take minutes.
  touch /root/etc/.updated /root/var/.updated
  mkdir -p /root/run/systemd/system
  for unit in ldconfig systemd-tmpfiles-setup systemd-timesyncd; do
    ln -s /dev/null "/root/run/systemd/system/$unit.service"
  done
  cp /root/run/lab/brood-lab.service /root/run/systemd/system/
  exec switch_root /root /lib/systemd/systemd --unit=brood-lab.service
fi

mount --move /proc /root/proc
mount --move /dev /root/dev
mount -t sysfs sys /root/sys
mount -t cgroup2 -o favordynmods cgroup2 /root/sys/fs/cgroup
mkdir /root/dev/pts /root/dev/shm /root/run/lock
mount -t devpts -o ptmxmode=666 devpts /root/dev/pts
mount -t tmpfs shm /root/dev/shm
ln -s /proc/self/fd /root/dev/fd
ln -s fd/0 /root/dev/stdin
ln -s fd/1 /root/dev/stdout
ln -s fd/2 /root/dev/stderr
# What udev would do.
chmod 666 /root/dev/fuse /root/dev/net/tun
exec switch_root /root /bin/bash /run/lab/job.sh
