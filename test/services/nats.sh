#!/bin/sh
# Builds the NATS server as $1/bin/nats-server.
set -eu
mkdir -p "${1:-.cache/services}/bin"
dir=$(cd "${1:-.cache/services}" && pwd)
[ -x "$dir/bin/nats-server" ] && exit
GOBIN="$dir/bin" go install github.com/nats-io/nats-server/v2@v2.15.4
