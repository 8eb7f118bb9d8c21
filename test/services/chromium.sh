#!/bin/sh
# Links Chromium as $1/bin/chromium: the one that $CHROMIUM names, or the one on
# the PATH, or else Debian's, which it installs.
set -eu
mkdir -p "${1:-.cache/services}/bin"
dir=$(cd "${1:-.cache/services}" && pwd)
[ -x "$dir/bin/chromium" ] && exit
if [ -z "${CHROMIUM:-}" ] && ! command -v chromium >/dev/null; then
  [ "$(id -u)" = 0 ] || { echo "Chromium is missing: run 'apt-get install chromium' as root, or name it in CHROMIUM" >&2; exit 1; }
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends chromium fonts-inter fonts-dejavu-core >/dev/null
fi
browser=$(command -v "${CHROMIUM:-chromium}") || { echo "CHROMIUM names no program: $CHROMIUM" >&2; exit 1; }
ln -sf "$browser" "$dir/bin/chromium"
