#!/bin/bash
# Stops the lab and keeps its state. Given names, such as nova-compute, it stops
# only those services, and up.sh starts them again.
set -uo pipefail

SOURCE=$(cd "$(dirname "$0")" && pwd)
source "$SOURCE/steps/paths.sh"
source "$SOURCE/steps/processes.sh"

need_root
if [ $# -gt 0 ]; then
  stop "$@"
  exit
fi
stop guest magnum-{api,conductor} heat-{api,engine} octavia-{api,worker} \
  nova-{api,compute,scheduler,conductor} neutron{,-plain} glance placement keystone
stop rabbit memcached mysql
stop epmd ns
rm -f "$RUN/hold" "$RUN/fail"
