# shellcheck shell=bash disable=SC2034
# Where the lab keeps things. Nothing is written to the source tree.

LAB=${TIDYSCALE_LAB:-/var/tmp/tidyscale-lab}
ETC=$LAB/etc STATE=$LAB/state RUN=$LAB/run LOGS=$LAB/logs
BIN=$LAB/pkg/usr/bin
PYTHON=/usr/bin/python3

say() { printf '[%4ds] %s\n' "$SECONDS" "$*"; }

die() {
  echo "$*" >&2
  exit 1
}

need_root() { [ "$(id -u)" = 0 ] || die "the lab needs root"; }

# The path goes unquoted into INI files and URLs, and holds a Unix socket.
[[ $LAB =~ ^/[[:alnum:]/._-]{1,80}$ ]] ||
  die "TIDYSCALE_LAB must be an absolute path of at most 80 letters, digits and /._-"
