# Tools and servers that the checks install go under .cache.
# PostgreSQL refuses to run as root, so as root give a SERVICES that any user can reach.
SERVICES ?= $(CURDIR)/.cache/services
SERVICE_TESTS = $(shell git grep -l '^//go:build services' -- '*_test.go')
LINT_VERSION := v2.16.0
LINT := .cache/lint/$(LINT_VERSION)/golangci-lint

VERSION ?= $(shell git describe --tags --always --dirty)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64

.PHONY: build dist docs test test-race test-services chaos test-install lint cross

build:
	CGO_ENABLED=0 go build -o bin/ ./cmd/tideway ./jobs/...

# A static archive for each platform, and their checksums. Needs tar, zip and sha256sum.
dist:
	rm -rf dist
	set -e; for platform in $(PLATFORMS); do \
		os=$${platform%/*} arch=$${platform#*/}; name=tideway_$(VERSION)_$${os}_$$arch; \
		CGO_ENABLED=0 GOOS=$$os GOARCH=$$arch go build -trimpath -buildvcs=true -ldflags '-s -w' -o dist/$$name/ ./cmd/tideway; \
		cp -R README.md CHANGELOG.md docs dist/$$name; \
		if [ $$os = windows ]; then (cd dist && zip -qr $$name.zip $$name); else tar -C dist -czf dist/$$name.tar.gz $$name; fi; \
		rm -r dist/$$name; \
	done
	cd dist && sha256sum tideway_* > SHA256SUMS

# Writes the reference of the CLI from its help.
docs:
	go test ./cmd/tideway -run TestTheReference -update

# Needs only Go. Vetting is left to lint, here and below.
test:
	go test -vet=off -p 3 ./...

# The packages that start goroutines. Needs a C compiler, as the race detector does.
test-race:
	go test -vet=off -race -short ./runtime/... ./shuffle ./state ./coordinator/... ./worker ./test/engine \
		./internal/blob ./internal/gossip ./internal/segment ./connectors/journal ./connectors/webhook ./connectors/websocket

# Installs real servers, and runs the tests that start them. Needs micromamba, Java 25, Maven 3.10 and Python 3.15.
test-services:
	for script in test/services/*.sh; do sh $$script $(SERVICES) || exit; done
	TIDEWAY_TEST_SERVICES=$(SERVICES) go test -vet=off -p 3 -tags services $(addprefix ./,$(sort $(dir $(SERVICE_TESTS)))) \
		-run "^($$(sed -n 's/^func \(Test[A-Za-z0-9_]*\).*/\1/p' $(SERVICE_TESTS) | paste -s -d '|' -))$$"

# The long fault tests of docs/guarantees.md. Needs root, and what test-services needs.
chaos:
	go test ./test/faults/sim -run TestSeeds -v -timeout 0 -runs 10000
	go test ./test/faults/planted -v -timeout 0 -plant
	for name in kafka postgres seaweedfs; do sh test/services/$$name.sh $(SERVICES) || exit; done
	TIDEWAY_TEST_SERVICES=$(SERVICES) go test -tags services ./test/faults/chaos -v -timeout 0 -faults 200 -soak 30m

# Installs what is committed in each way that the README gives. It compiles everything twice more, so it is for releases.
test-install:
	bash test/install.sh

# The linter caches findings with their paths, so one cache for several checkouts reports those of another.
lint: $(LINT)
	go vet -tags services ./...
	GOGC=300 GOLANGCI_LINT_CACHE=$(CURDIR)/.cache/findings $(LINT) run

# It is built here because it reads no Go newer than the one that built it.
$(LINT):
	GOBIN=$(CURDIR)/$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

# The CLI links the whole engine, and so all the code that differs by system.
cross:
	CGO_ENABLED=0 GOOS=darwin GOARCH=arm64 go build -o /dev/null ./cmd/tideway
	CGO_ENABLED=0 GOOS=windows GOARCH=amd64 go build -o /dev/null ./cmd/tideway
