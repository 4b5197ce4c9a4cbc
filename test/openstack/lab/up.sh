#!/bin/bash
# Starts a real OpenStack control plane in a network namespace that has only
# loopback. It can be run again: finished steps and running services are skipped.
#
#   up.sh              install, configure, start, and create a Magnum cluster
#   up.sh --no-cluster the same without the cluster
set -euo pipefail

case "$*" in
"" | --no-cluster) ;;
*) echo "usage: up.sh [--no-cluster]" >&2 && exit 2 ;;
esac

SOURCE=$(cd "$(dirname "$0")" && pwd)
for step in paths processes install configure stores schemas services; do
  # shellcheck source=/dev/null
  source "$SOURCE/steps/$step.sh"
done

need_root
mkdir -p "$ETC" "$STATE/done" "$RUN" "$LOGS"
install_packages
configure
start_namespace
start_stores
create_schemas
start_services
once seed-cloud inside "$PYTHON" -m seed cloud
[ "$*" = --no-cluster ] || once seed-cluster inside "$PYTHON" -m seed cluster
say "ready: run commands with $LAB/in.sh"
