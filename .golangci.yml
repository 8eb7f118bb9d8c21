version: "2"

run:
  build-tags: [services]
  relative-path-mode: gomod

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt]

linters:
  default: standard
  enable: [copyloopvar, depguard, errorlint, gocritic, misspell, nolintlint, unconvert, usestdlibvars]
  exclusions:
    presets: [std-error-handling]
  settings:
    nolintlint:
      allow-unused: true
      require-explanation: true
      require-specific: true
    gocritic:
      disabled-checks: [ifElseChain]
    # The layers of docs/architecture.md: a package imports only from below its own.
    # A name allows the packages under it too, unless it ends in $.
    depguard:
      rules:
        # Contracts and small tools.
        leaves:
          list-mode: lax
          files: ["${base-path}/internal/{blob,codec,graph,keygroup,logs,pause,radix,report,secret}/**", "${base-path}/stream/driver/**", "!$test"]
          deny: &module
            - pkg: github.com/tideway/tideway/
              desc: a package imports only from the layers below its own
          allow:
            - github.com/tideway/tideway/internal/codec
            - github.com/tideway/tideway/internal/pause
            - github.com/tideway/tideway/stream/driver
        # What is stored and sent.
        formats:
          list-mode: lax
          files: ["${base-path}/internal/{segment,wire,gossip}/**", "!$test"]
          deny: *module
          allow:
            - github.com/tideway/tideway/internal/logs
            - github.com/tideway/tideway/internal/blob
            - github.com/tideway/tideway/internal/graph
            - github.com/tideway/tideway/internal/report
            - github.com/tideway/tideway/internal/secret
        # Metrics, health and profiles.
        monitor:
          list-mode: lax
          files: ["${base-path}/internal/monitor/**", "!$test"]
          deny: *module
          allow:
            - github.com/tideway/tideway/internal/pause
            - github.com/tideway/tideway/internal/graph
            - github.com/tideway/tideway/internal/report
            - github.com/tideway/tideway/internal/wire
        # Manifests; channels.
        data:
          list-mode: lax
          files: ["${base-path}/{checkpoint,shuffle}/**", "!$test"]
          deny: *module
          allow:
            - github.com/tideway/tideway/internal/blob
            - github.com/tideway/tideway/internal/codec
            - github.com/tideway/tideway/internal/graph
            - github.com/tideway/tideway/internal/keygroup
            - github.com/tideway/tideway/internal/radix
            - github.com/tideway/tideway/internal/report
            - github.com/tideway/tideway/internal/segment
        # Tables over Badger.
        state:
          list-mode: lax
          files: ["${base-path}/state/*.go", "!$test"]
          deny: *module
          allow:
            - github.com/tideway/tideway/internal/blob
            - github.com/tideway/tideway/internal/codec
            - github.com/tideway/tideway/internal/graph
            - github.com/tideway/tideway/internal/keygroup
            - github.com/tideway/tideway/internal/radix
            - github.com/tideway/tideway/internal/report
            - github.com/tideway/tideway/internal/segment
            - github.com/tideway/tideway/checkpoint
        # What tasks are made of.
        parts:
          list-mode: lax
          files: ["${base-path}/runtime/{aggregate,spool,watermark,window}/**", "!$test"]
          deny: *module
          allow:
            - github.com/tideway/tideway/internal/pause
            - github.com/tideway/tideway/internal/blob
            - github.com/tideway/tideway/internal/codec
            - github.com/tideway/tideway/internal/graph
            - github.com/tideway/tideway/internal/keygroup
            - github.com/tideway/tideway/internal/radix
            - github.com/tideway/tideway/internal/report
            - github.com/tideway/tideway/internal/segment
            - github.com/tideway/tideway/checkpoint
            - github.com/tideway/tideway/shuffle
            - github.com/tideway/tideway/state
            - github.com/tideway/tideway/stream/driver
        # Tasks, and what fills and drives them.
        tasks:
          list-mode: lax
          files: ["${base-path}/runtime/*.go", "${base-path}/runtime/{lead,operator,plan}/**", "!$test"]
          deny: *module
          allow:
            - github.com/tideway/tideway/internal/pause
            - github.com/tideway/tideway/internal/blob
            - github.com/tideway/tideway/internal/codec
            - github.com/tideway/tideway/internal/graph
            - github.com/tideway/tideway/internal/keygroup
            - github.com/tideway/tideway/internal/radix
            - github.com/tideway/tideway/internal/report
            - github.com/tideway/tideway/internal/segment
            - github.com/tideway/tideway/checkpoint
            - github.com/tideway/tideway/shuffle
            - github.com/tideway/tideway/state
            - github.com/tideway/tideway/stream/driver
            - github.com/tideway/tideway/runtime$
            - github.com/tideway/tideway/runtime/aggregate
            - github.com/tideway/tideway/runtime/spool
            - github.com/tideway/tideway/runtime/watermark
            - github.com/tideway/tideway/runtime/window
        # A job binary, which links neither Raft nor memberlist.
        engine:
          list-mode: lax
          files: ["${base-path}/runtime/process/**", "${base-path}/state/inspect/**", "${base-path}/stream/*.go", "!$test"]
          deny: *module
          allow:
            - github.com/tideway/tideway/internal/pause
            - github.com/tideway/tideway/internal/blob
            - github.com/tideway/tideway/internal/codec
            - github.com/tideway/tideway/internal/graph
            - github.com/tideway/tideway/internal/keygroup
            - github.com/tideway/tideway/internal/radix
            - github.com/tideway/tideway/internal/report
            - github.com/tideway/tideway/internal/segment
            - github.com/tideway/tideway/internal/logs
            - github.com/tideway/tideway/internal/monitor
            - github.com/tideway/tideway/internal/secret
            - github.com/tideway/tideway/internal/wire
            - github.com/tideway/tideway/checkpoint
            - github.com/tideway/tideway/shuffle
            - github.com/tideway/tideway/state
            - github.com/tideway/tideway/stream/driver
            - github.com/tideway/tideway/runtime
        # Nodes never reach the runtime, or each other.
        cluster:
          list-mode: lax
          files: ["${base-path}/{coordinator,worker}/**", "${base-path}/internal/{client,node,why}/**", "!$test"]
          deny: *module
          allow:
            - github.com/tideway/tideway/internal
            - github.com/tideway/tideway/checkpoint
            - github.com/tideway/tideway/coordinator/
        # Outside systems.
        connectors:
          list-mode: lax
          files: ["${base-path}/connectors/**", "!$test"]
          deny: *module
          allow:
            - github.com/tideway/tideway/connectors
            - github.com/tideway/tideway/internal/blob
            - github.com/tideway/tideway/internal/codec
            - github.com/tideway/tideway/internal/pause
            - github.com/tideway/tideway/runtime/spool
            - github.com/tideway/tideway/stream
        # Jobs use only what any user can.
        jobs:
          list-mode: lax
          files: ["${base-path}/jobs/**", "!$test"]
          deny: *module
          allow:
            - github.com/tideway/tideway/connectors
            - github.com/tideway/tideway/jobs
            - github.com/tideway/tideway/stream
