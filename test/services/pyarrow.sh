#!/bin/sh
# Installs a Python that has pyarrow, the other reader and writer of Parquet in
# the tests, as $1/bin/pyarrow-python.
set -eu
mkdir -p "${1:-.cache/services}/bin"
dir=$(cd "${1:-.cache/services}" && pwd)
[ -x "$dir/bin/pyarrow-python" ] && exit
python3 -m venv "$dir/pyarrow"
"$dir/pyarrow/bin/pip" install --quiet pyarrow
printf '#!/bin/sh\nexec "$(dirname "$0")/../pyarrow/bin/python" "$@"\n' >"$dir/bin/pyarrow-python"
chmod +x "$dir/bin/pyarrow-python"
