name: CI

on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]
  schedule:
    - cron: "17 3 * * 1"

permissions:
  contents: read

concurrency:
  group: ${{ github.ref }}-${{ github.event_name }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: actions/setup-go@v5
        with: {go-version: 1.26.x}
      - uses: mamba-org/setup-micromamba@v2
      - run: sudo apt-get update -qq
      - run: .ci/run

  go:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        target: [race, govulncheck]
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: actions/setup-go@v5
        with: {go-version: 1.26.x}
      - run: make ${{ matrix.target }}

  weekly:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-24.04
    timeout-minutes: 240
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: actions/setup-go@v5
        with: {go-version: 1.26.x}
      - run: make fuzz soak

  dist:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false, fetch-depth: 0}
      - uses: actions/setup-go@v5
        with: {go-version: 1.26.x}
      - run: make dist image IMAGE=tidyscale:made
      - name: Run the demo in both kinds of image
        run: |
          docker load --input dist/*_amd64.image.tar
          docker build --tag tidyscale:built .
          docker run --rm --network none tidyscale:made demo
          docker run --rm --network none tidyscale:built demo
      - uses: actions/upload-artifact@v4
        if: github.ref_type == 'tag'
        with: {name: dist, path: dist}
