#!/bin/sh
# Builds a Debian 13 root with its TimescaleDB in the given folder. The tests chroot into it.
set -eu
root=$1

if [ "$(id -u)" != 0 ] || ! command -v apt-get >/dev/null; then
    echo "TimescaleDB needs root on Debian or Ubuntu: its tests will be skipped" >&2
    exit 0
fi
export DEBIAN_FRONTEND=noninteractive
if ! command -v debootstrap >/dev/null; then
    apt-get update -qq
    apt-get install -qq --no-install-recommends debootstrap debian-archive-keyring >/dev/null
fi

rm -rf "$root.partial"
debootstrap --variant=minbase trixie "$root.partial" >/dev/null
# Each test makes a cluster of its own, so the package must neither create nor start one.
mkdir -p "$root.partial/etc/postgresql-common/createcluster.d"
echo "create_main_cluster = false" >"$root.partial/etc/postgresql-common/createcluster.d/none.conf"
printf '#!/bin/sh\nexit 101\n' >"$root.partial/usr/sbin/policy-rc.d"
chmod +x "$root.partial/usr/sbin/policy-rc.d"
chroot "$root.partial" apt-get install -qq --no-install-recommends postgresql-17-timescaledb >/dev/null
chroot "$root.partial" apt-get clean
mv "$root.partial" "$root"
