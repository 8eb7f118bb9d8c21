#!/bin/sh
# Installs SeaweedFS, the S3 server of the tests, as $1/bin/weed.
set -eu
mkdir -p "${1:-.cache/services}/bin"
dir=$(cd "${1:-.cache/services}" && pwd)
[ -x "$dir/bin/weed" ] && exit
micromamba create --quiet --yes --prefix "$dir/seaweedfs" --override-channels --channel conda-forge seaweedfs=4.18
ln -sf ../seaweedfs/bin/weed "$dir/bin/weed"
