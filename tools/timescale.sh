#!/bin/sh
# Copies a Debian 13 root and installs its TimescaleDB there. The tests chroot into the copy.
set -eu
debian=$1 root=$2

if [ ! -d "$debian" ]; then
    echo "TimescaleDB needs a Debian root: its tests will be skipped" >&2
    exit 0
fi
export DEBIAN_FRONTEND=noninteractive

rm -rf "$root.partial"
cp --archive "$debian" "$root.partial"
# Each test makes a cluster of its own, so the package must neither create nor start one.
mkdir -p "$root.partial/etc/postgresql-common/createcluster.d"
echo "create_main_cluster = false" >"$root.partial/etc/postgresql-common/createcluster.d/none.conf"
printf '#!/bin/sh\nexit 101\n' >"$root.partial/usr/sbin/policy-rc.d"
chmod +x "$root.partial/usr/sbin/policy-rc.d"
chroot "$root.partial" apt-get install -qq --no-install-recommends postgresql-17-timescaledb >/dev/null
chroot "$root.partial" apt-get clean
mv "$root.partial" "$root"
