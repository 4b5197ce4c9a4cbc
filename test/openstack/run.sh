#!/bin/bash
# Runs the OpenStack suite against real services: installs and starts the lab,
# runs the tests inside it, and stops it. Arguments go to the test binary, as in
# run.sh -test.run Cleanup.
set -euo pipefail

cat >&2 <<'NOTICE'
This needs root and a throwaway Debian 12 machine. It installs about 355
packages, which it does not remove, and runs OpenStack in about 2.5 GiB.
NOTICE

cd "$(dirname "$0")"
# shellcheck source=lab/steps/paths.sh
source lab/steps/paths.sh
need_root

mkdir -p "$LAB"
go test -c -tags openstack -o "$LAB/suite.test" .
variables=(TIDYSCALE_LAB="$LAB")
if [[ -n ${CLUSTER_AUTOSCALER:-} ]]; then
	go build -tags grpcnotrace -o "$LAB/tidyscale" ../../cmd/tidyscale
	variables+=(TIDYSCALE="$LAB/tidyscale" CLUSTER_AUTOSCALER="$CLUSTER_AUTOSCALER" OPENSTACK_CCM="${OPENSTACK_CCM:-}" PATH="$PATH")
fi

trap lab/down.sh EXIT
lab/up.sh
"$LAB/in.sh" env "${variables[@]}" "$LAB/suite.test" -test.v -test.timeout=2h "$@"
