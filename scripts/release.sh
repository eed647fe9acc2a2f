#!/bin/sh
# Builds release archives of mpjrun, and their checksums.
#
#	scripts/release.sh VERSION [OS/ARCH ...]
#
# They go to dist/VERSION, or to $DIST, which must be new or empty.
set -eu

fail() {
	echo "release.sh: $*" >&2
	exit 2
}

[ $# -gt 0 ] || fail "usage: scripts/release.sh VERSION [OS/ARCH ...]"
version=$1
shift
case $version in
*[!0-9A-Za-z.-]*) fail "the version '$version' may hold only letters, digits, dots and hyphens" ;;
v[0-9]*.[0-9]*.[0-9]*) ;;
*) fail "'$version' is no version such as v1.2.3" ;;
esac
[ $# -gt 0 ] || set -- linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
for platform; do
	go tool dist list | grep -qxF -e "$platform" || fail "'$platform' is no platform: go tool dist list names them"
done

root=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)
dist=${DIST:-$root/dist/$version}
[ ! -e "$dist" ] || [ -z "$(ls -A -- "$dist")" ] || fail "$dist is not empty: remove it, or set DIST"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 1' HUP INT TERM
mkdir "$work/archives"
for platform; do
	os=${platform%/*} arch=${platform#*/}
	name=mpjrun-$version-$os-$arch
	CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -C "$root" -trimpath \
		-ldflags "-s -w -X main.release=$version" -o "$work/$name/" ./cmd/mpjrun
	cp -R "$root/README.md" "$root/docs" "$work/$name"
	tar -czf "$work/archives/$name.tar.gz" -C "$work" "$name"
done

sum=sha256sum
command -v $sum >/dev/null || sum='shasum -a 256'
(cd "$work/archives" && $sum mpjrun-* >SHA256SUMS)
mkdir -p -- "$dist"
mv -- "$work"/archives/* "$dist"
echo "$dist"
