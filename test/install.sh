#!/usr/bin/env bash
# Installs the checkout's last commit as a new user would, from source and from an
# archive, and checks that each works once the clone and Go are gone.
set -euo pipefail
origin=$(git rev-parse --show-toplevel)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export GOFLAGS='' GOBIN=$work/bin
unset "${!TIDEWAY_@}"
step() { echo "== $1, at $SECONDS s"; }

step 'go install and make dist, in a fresh clone'
git clone --quiet "file://$origin" "$work/the clone"
cd "$work/the clone"
go install ./cmd/tideway
make --silent dist PLATFORMS="$(go env GOOS)/$(go env GOARCH)"
mv dist "$work"

step 'tideway new, which finds the clone by itself'
cd "$work"
bin/tideway new orders
(cd orders && go test && go run . && grep '"shop":"north","cents":1500' totals/*.jsonl)

step "the README's job, in a module made by hand"
mkdir elsewhere
cd elsewhere
go mod init example.com/elsewhere
go mod edit -replace "github.com/tideway/tideway=$work/the clone"
awk '/^```$/ { code = 0 } code; /^```go$/ { code = 1 }' "$work/the clone/README.md" > main.go
go mod tidy
echo '{"visitTimestamp":"2026-01-01T00:00:01Z","page":"/a"}' > views.jsonl
go run . --input views.jsonl --output counts
grep '"key":"/a".*"value":1' counts/*.jsonl

step 'the archive'
cd "$work/dist"
sha256sum -c SHA256SUMS
tar -xzf tideway_*.tar.gz --strip-components 1
go version -m tideway | grep CGO_ENABLED=0
./tideway version | grep "^tideway v"

rm -rf "$work/the clone"
mkdir "$work/empty"
cd "$work/empty"
for tideway in "$work/bin/tideway" "$work/dist/tideway"; do
  step "${tideway#"$work/"}, with no clone and no Go"
  env -i PATH= "$tideway" version
  env -i PATH= "$tideway" demo | grep 'counts match'
  { env -i PATH= "$tideway" new job 2>&1 || true; } | grep 'pass --engine'
done
step passed
