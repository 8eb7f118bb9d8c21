#!/bin/sh
# Installs Redis as $1/bin/redis-server.
set -eu
mkdir -p "${1:-.cache/services}/bin"
dir=$(cd "${1:-.cache/services}" && pwd)
[ -x "$dir/bin/redis-server" ] && exit
micromamba create --quiet --yes --prefix "$dir/redis" --override-channels --channel conda-forge redis-server
ln -sf ../redis/bin/redis-server "$dir/bin/redis-server"
