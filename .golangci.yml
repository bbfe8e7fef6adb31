version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - misspell
    - modernize
    - nilerr
    - revive
    - unconvert
    - unparam
    - usetesting
  settings:
    depguard:
      # The import direction of docs/architecture.md. A lax rule allows every import that it does not deny.
      rules:
        protocol:
          list-mode: lax
          files: ["**/internal/protocol/**", "!$test"]
          allow:
            - github.com/perdure-dev/perdure/internal/protocol
          deny:
            - {pkg: github.com/perdure-dev/perdure, desc: it is not a lower layer}
        model:
          list-mode: lax
          files: ["**/internal/model/**", "!$test"]
          allow:
            - github.com/perdure-dev/perdure/internal/protocol$
          deny:
            - {pkg: github.com/perdure-dev/perdure, desc: it is not a lower layer}
            - {pkg: google.golang.org/grpc, desc: the core knows no transport}
        statemachine:
          list-mode: lax
          files: ["**/internal/server/statemachine/**", "!$test"]
          allow:
            - github.com/perdure-dev/perdure/internal/model
            - github.com/perdure-dev/perdure/internal/payload
            - github.com/perdure-dev/perdure/internal/protocol$
            - github.com/perdure-dev/perdure/internal/server/statemachine
            - github.com/perdure-dev/perdure/internal/server/storage$
          deny:
            - {pkg: github.com/perdure-dev/perdure, desc: it is not a lower layer}
            - {pkg: google.golang.org/grpc, desc: the core knows no transport}
        dispatch:
          list-mode: lax
          files: ["**/internal/server/dispatch/**", "!$test"]
          allow:
            - github.com/perdure-dev/perdure/internal/protocol$
            - github.com/perdure-dev/perdure/internal/server/statemachine
          deny:
            - {pkg: github.com/perdure-dev/perdure, desc: it is not a lower layer}
            - {pkg: google.golang.org/grpc, desc: the core knows no transport}
        eventloop:
          list-mode: lax
          files: ["**/internal/server/eventloop/**", "!$test"]
          allow:
            - github.com/perdure-dev/perdure/internal/protocol$
            - github.com/perdure-dev/perdure/internal/server/dispatch
            - github.com/perdure-dev/perdure/internal/server/statemachine
            - github.com/perdure-dev/perdure/internal/server/storage$
            - github.com/perdure-dev/perdure/internal/transport/fifo
          deny:
            - {pkg: github.com/perdure-dev/perdure, desc: it is not a lower layer}
            - {pkg: google.golang.org/grpc, desc: the core knows no transport}
        cluster:
          list-mode: lax
          files: ["**/internal/server/cluster/**", "!$test"]
          allow:
            - github.com/perdure-dev/perdure/internal/protocol
            - github.com/perdure-dev/perdure/internal/server/cluster
            - github.com/perdure-dev/perdure/internal/server/dispatch
            - github.com/perdure-dev/perdure/internal/server/eventloop
            - github.com/perdure-dev/perdure/internal/server/statemachine
            - github.com/perdure-dev/perdure/internal/server/storage$
            - github.com/perdure-dev/perdure/internal/transport
          deny:
            - {pkg: github.com/perdure-dev/perdure, desc: it is not a lower layer}
        node:
          list-mode: lax
          files: ["**/internal/server/node/**", "!$test"]
          allow:
            - github.com/perdure-dev/perdure/internal/model
            - github.com/perdure-dev/perdure/internal/protocol
            - github.com/perdure-dev/perdure/internal/server/cluster
            - github.com/perdure-dev/perdure/internal/server/dispatch
            - github.com/perdure-dev/perdure/internal/server/eventloop
            - github.com/perdure-dev/perdure/internal/server/statemachine
            - github.com/perdure-dev/perdure/internal/server/storage$
          deny:
            - {pkg: github.com/perdure-dev/perdure, desc: it is not a lower layer}
        server:
          list-mode: lax
          files: ["**/internal/server/**", "!$test"]
          deny:
            - {pkg: github.com/perdure-dev/perdure$, desc: the server does not import the SDK}
            - {pkg: github.com/perdure-dev/perdure/internal/worker, desc: the server does not import the SDK}
            - {pkg: github.com/perdure-dev/perdure/internal/replay, desc: the server does not import the SDK}
        sdk:
          list-mode: lax
          files: ["**/internal/worker/**", "**/internal/replay/**", "**/internal/transport/**", "${config-path}/*.go", "!$test"]
          deny:
            - {pkg: github.com/perdure-dev/perdure/internal/server, desc: the SDK does not import the server}
  exclusions:
    presets:
      - std-error-handling
formatters:
  enable:
    - gofmt
    - goimports
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
