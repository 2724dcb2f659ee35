#!/bin/bash
# machine_boot.sh SCRATCH HIDDEN...: as the first process of new namespaces, makes the root a copy
# of this machine's that forgets what is written, without the HIDDEN folders. Lasts until its
# standard input ends.
set -euo pipefail
(($$ == 1)) || { echo "machine_boot.sh needs namespaces of its own." >&2 && exit 2; }
PATH=$PATH:/usr/sbin:/sbin

mount -t tmpfs -o mode=755 scratch "$1"
cd "$1"
shift
mkdir -m 755 changes work root
mount -t overlay -o lowerdir=/,upperdir=changes,workdir=work root root

for folder in /tmp /run /dev "$@"; do
    [[ ! -d root$folder ]] || mount -t tmpfs empty "root$folder"
done
mount -t proc proc root/proc
for device in full null random urandom zero; do
    touch root/dev/$device
    mount --bind /dev/$device root/dev/$device
done
ln -s /proc/self/fd root/dev/fd
mkdir -m 1777 root/dev/shm

mkdir root/run/outside
cd root
pivot_root . run/outside
umount --lazy /run/outside
ip link set lo up

# Packages start and stop no service, and do not index the man pages.
printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
chmod +x /usr/sbin/policy-rc.d
rm -f /var/lib/man-db/auto-update

touch /run/disposable
echo ready
read -r || true
