#!/bin/sh
# Generates the Go code of the wire contract. With --check it changes nothing,
# and fails if the committed code is out of date. Needs buf on PATH, or in BUF.
set -eu
cd "$(dirname "$0")/.."
buf=${BUF:-buf}

case "$*" in
"")
	"$buf" lint
	"$buf" generate
	;;
--check)
	fresh=$(mktemp -d)
	trap 'rm -rf "$fresh"' EXIT
	"$buf" lint
	"$buf" generate --output "$fresh"
	if ! diff -ru -x '*.proto' -x doc.go proto/externalgrpc "$fresh/proto/externalgrpc"; then
		echo "The generated code is out of date: run proto/generate.sh" >&2
		exit 1
	fi
	;;
*)
	echo "usage: $0 [--check]" >&2
	exit 2
	;;
esac
