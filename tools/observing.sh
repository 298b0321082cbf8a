#!/bin/sh
# Gets promtool for the alert rules and Chromium for the console page, unless they are on PATH.
set -eu

if command -v chromium >/dev/null && command -v promtool >/dev/null; then
    exit 0
fi
if [ "$(id -u)" != 0 ] || ! command -v apt-get >/dev/null; then
    echo "Put chromium and promtool on PATH: the tests that use them will be skipped" >&2
    exit 0
fi
mkdir -p "$1/bin" "$1/observing"
cd "$1/observing"
apt-get update -qq
if ! command -v chromium >/dev/null; then
    DEBIAN_FRONTEND=noninteractive apt-get install -qq -o DPkg::Lock::Timeout=600 \
        --no-install-recommends chromium fonts-dejavu-core >/dev/null
fi
# Only unpacked, as installing would start a Prometheus. Debian 13 has promtool by itself.
apt-get download -qq promtool 2>/dev/null || apt-get download -qq -o APT::Sandbox::User=root prometheus
dpkg-deb --extract ./*.deb .
rm ./*.deb
ln -sf "$PWD/usr/bin/promtool" ../bin/promtool
