#!/bin/sh
# Runs package pool and mpi4py's MPIPoolExecutor in turn, with a worker for each CPU, and prints the medians.
# It needs mpiexec and a python with mpi4py in PATH. MPI's launchers listen on every interface, so
# the jobs run in a network namespace, which takes root. ROUNDS is 5 unless it is set.
set -eu
cd "$(dirname "$0")"
if [ $# -eq 0 ]; then
	bin=$(mktemp -d)
	trap 'rm -rf "$bin"' EXIT
	go build -o "$bin" . ../../cmd/mpjrun
	unshare -n sh ./compare.sh "$bin"
	exit
fi

bin=$1 workers=$(nproc)
ip link set lo up
for round in $(seq "${ROUNDS:-5}"); do
	"$bin/mpjrun" -np "$workers" -instances all -timeout 60s "$bin/pool" >"$bin/ours"
	timeout 60 mpiexec -n $((workers + 1)) python -B -m mpi4py.futures futures.py >"$bin/theirs"
	awk 'NR == FNR { ours[$1] = $2; print "pool:" $1, $2; next }
		{ print "mpi4py:" $1, $2 }
		/^rate/ { print "ratio:" $1, ours["rate"] / $2 }' "$bin/ours" "$bin/theirs" >"$bin/round-$round"
done
LC_ALL=C sort -k1,1 -k2,2g "$bin"/round-* | awk '
	function show() { if (n) printf "%-32s %10s  (%s to %s)\n", name, v[int((n + 1) / 2)], v[1], v[n] }
	$1 != name { show(); name = $1; n = 0 }
	{ v[++n] = $2 }
	END { show() }'
