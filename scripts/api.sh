#!/bin/sh
# Compares the stable packages with their records in api/, using apidiff.
#
#	scripts/api.sh check     fails on any difference, even an addition
#	scripts/api.sh update    prints the differences, and records them
#
# A record is Go's export data, whose format belongs to the version pinned here.
set -eu

apidiff=golang.org/x/exp/cmd/apidiff@v0.0.0-20261211212107-2c960c75c82f
packages='pool mpi mpi/mpitest shmem mpjbuf gmdev/gm npy checkpoint'

case $#:${1-} in
1:check | 1:update) ;;
*)
	echo "usage: scripts/api.sh check|update" >&2
	exit 2
	;;
esac

CDPATH='' cd -- "$(dirname -- "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 1' HUP INT TERM
GOBIN=$work go install $apidiff

differs=
for package in $packages; do
	record=api/${package##*/}.export
	# -trimpath keeps the clone's location out of the record.
	GOFLAGS="$(go env GOFLAGS) -trimpath" CGO_ENABLED=0 "$work/apidiff" -w "$work/now" "github.com/mpjgo/mpj/$package"
	changes="It has no record."
	[ ! -f "$record" ] || changes=$("$work/apidiff" "$record" "$work/now")
	[ -n "$changes" ] || continue
	printf '%s:\n%s\n' "$package" "$changes"
	differs=yes
	[ "$1" = check ] || cp "$work/now" "$record"
done
if [ -n "$differs" ] && [ "$1" = check ]; then
	echo "The API differs from its record. If that is meant, run scripts/api.sh update and commit api/." >&2
	exit 1
fi
