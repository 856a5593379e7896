#!/bin/bash
# build.sh WHEELS OUT: writes a Debian guest's disk, vmlinuz and initrd.img into OUT. Needs root.
# WHEELS is a directory of Python packages, already unpacked for the guest's Python.
set -euo pipefail
wheels=$1 out=$2 here=$(dirname "$(realpath "$0")") root=$2/root
packages=linux-image-cloud-amd64,systemd,systemd-sysv,systemd-oomd,udev,dbus,dbus-user-session
packages+=,libpam-systemd,cron,podman,crun,uidmap,fuse-overlayfs,docker.io,apparmor,busybox-static
packages+=,python3,libstdc++6,sudo,procps,acl,openssh-server,openssh-client,iproute2
umask 022

# Other systems lack Debian's keys unless they are named.
mmdebstrap --quiet --mode=root --variant=essential --include=$packages \
    --keyring=/usr/share/keyrings/debian-archive-keyring.gpg \
    --dpkgopt=force-unsafe-io --dpkgopt='path-exclude=/usr/share/doc/*' \
    --dpkgopt='path-exclude=/usr/share/locale/*' --dpkgopt='path-exclude=/usr/share/man/*' \
    --setup-hook='mkdir -p "$1/etc/initramfs-tools/conf.d"' \
    --setup-hook='printf "COMPRESS=gzip\nBUSYBOX=n\n" > "$1/etc/initramfs-tools/conf.d/small"' \
    bookworm "$root"
in_guest() { chroot "$root" env -i PATH=/usr/sbin:/usr/bin LC_ALL=C.UTF-8 "$@"; }

in_guest python3 -m venv --without-pip /opt/isotop
cp -r "$wheels"/. "$root/opt/isotop/lib/python3.11/site-packages"
chmod -R go=rX "$root/opt/isotop"
in_guest python3 -m compileall -qq -x '/tests/' /opt/isotop/lib || true
printf '#!/opt/isotop/bin/python\nfrom isotop.cli import _run\n_run()\n' |
    install /dev/stdin "$root/usr/local/bin/isotop"

echo guest > "$root/etc/hostname"
echo '127.0.0.1 localhost guest' > "$root/etc/hosts"
: > "$root/etc/resolv.conf"
echo '/dev/vda / ext4 defaults 0 0' > "$root/etc/fstab"
rm -f "$root/etc/machine-id" "$root"/etc/apt/sources.list{,.d/*}
tr -d - < /proc/sys/kernel/random/uuid > "$root/etc/machine-id"
echo '{"bridge": "none", "iptables": false}' |
    install -D -m 644 /dev/stdin "$root/etc/docker/daemon.json"

# A real login, with its session and user manager, is made by ssh over the guest's own loopback.
mkdir -p "$root/root/.ssh"
in_guest ssh-keygen -q -t ed25519 -N '' -f /root/.ssh/id_ed25519
printf '%s\n' 'StrictHostKeyChecking accept-new' 'LogLevel ERROR' \
    'KexAlgorithms curve25519-sha256' > "$root/root/.ssh/config"
for user in alice bob; do
    in_guest useradd --create-home --shell /bin/bash --password '*' $user
    install -D -m 644 "$root/root/.ssh/id_ed25519.pub" "$root/home/$user/.ssh/authorized_keys"
    in_guest chown -R $user: /home/$user
done

install "$here/agent.py" "$root/usr/local/sbin/test-agent"
cat > "$root/etc/systemd/system/test-agent.service" <<END
[Unit]
After=ssh.service systemd-user-sessions.service
[Service]
ExecStart=/usr/local/sbin/test-agent
Environment=HOME=/root LANG=C.UTF-8
Restart=always
OOMScoreAdjust=-1000
OOMPolicy=continue
[Install]
WantedBy=multi-user.target
END
in_guest systemctl --quiet enable test-agent.service
# A test starts what it needs, so the guest boots quickly and then lies still.
in_guest systemctl --quiet disable docker.service containerd.service systemd-oomd.{service,socket} \
    podman{,-restart,-auto-update}.service podman.socket podman-auto-update.timer
in_guest systemctl --quiet mask e2scrub_reap.service \
    {apt-daily,apt-daily-upgrade,dpkg-db-backup,e2scrub_all,fstrim}.timer

install -m 644 "$root"/boot/vmlinuz-* "$out/vmlinuz"
install -m 644 "$root"/boot/initrd.img-* "$out/initrd.img"
mke2fs -q -t ext4 -E lazy_itable_init=0 -d "$root" "$out/disk" 6G
rm -rf --one-file-system "$root"
