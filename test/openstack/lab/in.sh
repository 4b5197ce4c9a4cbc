#!/bin/sh
# Runs a command in the lab's namespaces with a clean environment. up.sh copies
# this file into the lab's directory; it is the only way to reach the APIs.
lab=$(cd "$(dirname "$0")" && pwd)

if ! { read -r pid born <"$lab/run/ns.pid" && [ "$(cut -d' ' -f22 "/proc/$pid/stat")" = "$born" ]; } 2>/dev/null; then
  echo "no lab is running in $lab" >&2
  exit 1
fi
exec nsenter --target "$pid" --net --uts env -i \
  PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME="$lab/state" LANG=C.UTF-8 \
  PYTHONPATH="$lab/lib" PYTHONWARNINGS=ignore \
  TIDYSCALE_LAB="$lab" OS_CLIENT_CONFIG_FILE="$lab/clouds.yaml" "$@"
