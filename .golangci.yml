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
            - "**/internal/{audit,cloudapi,event,journal,kube,machine,metrics,webhook}/**"
            - "**/internal/daemon/engine/*.go"
            - "!$test"
          deny:
            - {pkg: github.com/gophercloud, desc: the core imports no cloud SDK}
            - {pkg: github.com/hetznercloud, desc: the core imports no cloud SDK}
            - {pkg: github.com/linode, desc: the core imports no cloud SDK}
            - {pkg: github.com/tidyscale/tidyscale/internal/cloudprovider/, desc: the core imports nothing that is private to a cloud}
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
          files: ["$all", "!**/cmd/**", "!**/internal/cli/**", "!**/hack/gendocs/**", "!$test"]
          deny:
            - {pkg: github.com/tidyscale/tidyscale/internal/cli, desc: "imports run cli → server → nodegroups → cleanup"}
        only-the-server-knows-the-wire:
          files: ["$all", "!**/server/**", "!**/proto/**", "!**/internal/cli/demo/**", "!**/test/**", "!$test"]
          deny:
            - {pkg: github.com/tidyscale/tidyscale/proto, desc: only the server and its clients know the wire types}
        simulators-are-for-tests-and-the-demo:
          files: ["$all", "!**/sim/**", "!**/internal/cli/demo/**", "!**/test/**", "!$test"]
          deny:
            - {pkg: github.com/tidyscale/tidyscale/internal/sim, desc: only the demo and tests import a simulator}
            - {pkg: github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/sim, desc: only the demo and tests import a simulator}
            - {pkg: github.com/tidyscale/tidyscale/internal/cloudprovider/linode/sim, desc: only the demo and tests import a simulator}
            - {pkg: github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/sim, desc: only the demo and tests import a simulator}
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    generated: strict
    presets: [std-error-handling, common-false-positives]
    rules:
      - path: _test\.go$|^test/|/sim/
        linters: [gosec]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/tidyscale/tidyscale]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
