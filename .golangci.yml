version: "2"

run:
  build-tags: [e2e, openstack]
  timeout: 20m
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - gosec
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  settings:
    depguard:
      rules:
        core-knows-no-cloud:
          files:
            - "**/nodegroups/*.go"
            - "**/cleanup/*.go"
            - "**/server/*.go"
            - "**/internal/{census,engine,guard,sweep,webhook,journal,machine,kube,metrics}/*.go"
            - "!$test"
          deny:
            - {pkg: github.com/gophercloud, desc: the core imports no cloud SDK}
            - {pkg: github.com/hetznercloud, desc: the core imports no cloud SDK}
            - {pkg: github.com/linode, desc: the core imports no cloud SDK}
            - {pkg: github.com/tidyscale/tidyscale/internal/cloud, desc: the core imports no cloud client}
            - {pkg: github.com/tidyscale/tidyscale/nodegroups/, desc: a driver imports the core and never the reverse}
            - {pkg: github.com/tidyscale/tidyscale/cleanup/, desc: an adapter imports the core and never the reverse}
        cleanup-is-below-nodegroups:
          files: ["**/cleanup/**", "!$test"]
          deny:
            - {pkg: github.com/tidyscale/tidyscale/nodegroups, desc: "imports run cli → server → nodegroups → cleanup"}
        nodegroups-is-below-server:
          files: ["**/nodegroups/**", "**/cleanup/**", "!$test"]
          deny:
            - {pkg: github.com/tidyscale/tidyscale/server, desc: "imports run cli → server → nodegroups → cleanup"}
        cli-is-on-top:
          files: ["$all", "!**/cmd/**", "!**/internal/cli/**", "!**/internal/reference/**", "!$test"]
          deny:
            - {pkg: github.com/tidyscale/tidyscale/internal/cli, desc: "imports run cli → server → nodegroups → cleanup"}
        only-the-server-knows-the-wire:
          files: ["$all", "!**/server/**", "!**/proto/**", "!**/internal/demo/**", "!**/test/**", "!$test"]
          deny:
            - {pkg: github.com/tidyscale/tidyscale/proto, desc: only the server and its clients know the wire types}
        simulators-are-for-tests-and-the-demo:
          files: ["$all", "!**/internal/sim/**", "!**/internal/demo/**", "!**/test/**", "!$test"]
          deny:
            - {pkg: github.com/tidyscale/tidyscale/internal/sim, desc: only the demo and tests import a simulator}
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    generated: strict
    presets: [std-error-handling, common-false-positives]
    rules:
      - path: _test\.go$|^test/|^internal/sim/
        linters: [gosec]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/tidyscale/tidyscale]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
