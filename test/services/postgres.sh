#!/bin/sh
# Installs PostgreSQL as $1/bin/postgres and $1/bin/initdb. Tests that run as root
# start it as the user nobody, who must be able to reach $1.
set -eu
mkdir -p "${1:-.cache/services}/bin"
dir=$(cd "${1:-.cache/services}" && pwd)
[ -x "$dir/bin/postgres" ] && exit
micromamba create --quiet --yes --prefix "$dir/postgres" --override-channels --channel conda-forge postgresql
ln -sf ../postgres/bin/initdb ../postgres/bin/postgres "$dir/bin/"
