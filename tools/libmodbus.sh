#!/bin/sh
# Unpacks Debian's libmodbus into the given folder. conda-forge has none. It needs no root.
set -eu

if ! command -v apt-get >/dev/null; then
    echo "libmodbus comes from apt: without it, the tests use the system's or are skipped" >&2
    exit 0
fi
rm -rf "$1.partial"
mkdir -p "$1.partial/lists/partial"
(
    cd "$1.partial"
    # Package lists of its own, as the system's may be missing or out of date.
    apt="apt-get -qq -o Dir::State::Lists=$PWD/lists -o Dir::Cache=$PWD -o APT::Sandbox::User=$(id -un)"
    $apt update
    $apt download libmodbus5
    dpkg --extract libmodbus5_*.deb .
    rm -rf lists ./*.deb ./*.bin
)
mv "$1.partial" "$1"
