package main

import (
	"cmp"
	"fmt"
	"math/bits"
	"runtime"
)

var suites = []suite{
	{"process", "One process, 2 ranks", processRows},
	{"host", "Two processes on one host", oneHostRows},
	{"processes", "16 processes on one host", manyProcessRows},
	{"programs", "What programs call, one process, 2 ranks", programRows},
	{"api", "Every call, in one process and between two", apiRows},
	{"solver", "A conjugate-gradient solver, 2 ranks", solverRows},
	{"whole", "Whole programs, in communication", wholeRows},
	{"sweep", "One process, 2 ranks, from 0 B to 16 MiB", sweepRows},
	{"layouts", "Derived datatypes, one process, 2 ranks", layoutRows},
	{"crowd", "64 ranks on one machine", crowdRows},
	{"tcp", "TCP on loopback, 2 ranks", tcpRows},
	{"encryption", "TCP between 2 hosts, with and without encryption", encryptionRows},
	{"onesided", "One-sided operations, 2 ranks", oneSidedRows},
	{"progress", "Overlap, fairness and promptness", progressRows},
	{"hosts", "2 hosts in network namespaces, 4 ranks each", hostRows},
	{"native", "nativedev against C on the same library, 2 ranks", nativeRows},
	{"express", "MPJ Express's multicore device, 2 ranks", expressRows},
	{"nas", "The NAS kernels on each device", nasRows},
	{"footprint", "Start-up, sockets and memory on each device", footprintRows},
	{"instances", "One instance on each of 2 hosts against several, with all 8 ranks sending", instanceRows},
	{"packing", "Packing against contiguous data, 2 ranks", packingRows},
}

// none is the target of a row that only informs.
var none target

// hostTargets holds the cases whose target within a host is not just to equal the peers.
var hostTargets = map[what]float64{
	plain("pingpong", 8):        0.85,
	plain("stream", 8):          0.9,
	plain("pingpong", 64*kib):   0.3,
	plain("pingpong", mib):      0.3,
	plain("allreduce", mib):     0.3,
	plain("barrier", 0):         0.6,
	plain("allreduce", 8):       0.6,
	plain("alltoall", kib):      0.6,
	touched("pingpong", 8):      0.85,
	touched("pingpong", 64*kib): 1.15,
	touched("pingpong", mib):    0.9,
	touched("allreduce", mib):   0.7,
	touched("allreduce", 8):     0.6,
	touched("alltoall", kib):    0.6,
	touched("iallreduce", 8):    0.7,
	touched("stream", 8):        0.9,
	touched("halo", 64):         0.9,
	touched("halo", 2*kib):      0.9,
}

// inProcess compares two ranks of one process with the peers' shared memory.
func inProcess(w what) row { return withinHost(ours(2, memory), w) }

func withinHost(us job, w what) row { return onOneHost(us, w, cmp.Or(hostTargets[w], 1)) }

// basicCalls are measured both in one process and between two.
var basicCalls = []what{
	touched("pingpong", 8), touched("pingpong", 16*kib), touched("pingpong", 64*kib), touched("pingpong", mib),
	touched("stream", 8), touched("halo", 64), touched("halo", 2*kib), touched("column", 8000), plain("barrier", 0),
	touched("allreduce", 8), touched("allreduce", mib), touched("iallreduce", 8), touched("alltoall", kib),
}

func processRows(options) (rows []row) {
	for _, w := range append([]what{plain("pingpong", 64*kib), plain("pingpong", mib), plain("allreduce", mib)}, basicCalls...) {
		rows = append(rows, inProcess(w))
	}
	control := versus(plain("touch", mib), none, ours(2, memory), peer(openMPI, 2, memory))
	return append(rows, control.named("control: touching 1 MiB, sending nothing"))
}

func sweepRows(options) (rows []row) {
	for _, name := range []string{"pingpong", "stream", "bcast", "allreduce", "alltoall"} {
		for _, touch := range []bool{false, true} {
			for _, n := range []int{0, 8, 128, kib, 8 * kib, 64 * kib, mib, 16 * mib} {
				if n > 0 || !touch {
					rows = append(rows, inProcess(what{name, n, touch}).curved())
				}
			}
		}
	}
	return rows
}

func layoutRows(options) (rows []row) {
	for _, c := range []func(string, int) what{plain, touched} {
		rows = append(rows, inProcess(c("column", 8000)), inProcess(c("xface", 80_000)), inProcess(c("yface", 80_000)))
	}
	return rows
}

func crowdRows(options) (rows []row) {
	us, peers := ours(64, memory), []job{peer(openMPI, 64, memory), peer(mpich, 64, memory)}
	for _, w := range []what{plain("barrier", 0), plain("allreduce", 8), plain("alltoall", kib)} {
		rows = append(rows, versus(w, ratio(0.1), us, peers...))
	}
	return append(rows, versus(startToExit, ratio(0.02), us, peers...))
}

func overTCP(w what, t target) row {
	peers := everyPeer(2, tcp)
	if w.bytes >= 64*kib {
		peers = append(peers, peer(openMPI, 2, tcp).with("--mca btl_tcp_eager_limit 65536"))
	}
	return versus(w, t, ours(2, tcp), peers...)
}

func tcpRows(options) (rows []row) {
	for _, n := range []int{8, kib, 8 * kib, 64 * kib, mib, 4 * mib} {
		t := none
		if n == 8 || n == 64*kib || n == mib {
			t = ratio(1)
		}
		rows = append(rows, overTCP(plain("pingpong", n), t).curved())
	}
	bare := versus(plain("stream", mib), ratio(1/0.95), ours(2, tcp))
	for _, j := range []job{ours(2, tcp), peer(openMPI, 2, tcp)} {
		bare.peers = append(bare.peers, probe{"bare socket", j, plain("socket", mib)})
	}
	return append(rows,
		overTCP(touched("pingpong", 64*kib), none),
		overTCP(touched("pingpong", mib), none),
		overTCP(plain("stream", 8), ratio(0.3)),
		overTCP(plain("stream", mib), none),
		bare.named("stream 1 MiB against a bare socket"))
}

func encryptionRows(options) (rows []row) {
	encrypted, plaintext := ours(2, hosts), ours(2, hosts).with("-tls=false")
	for _, n := range []int{8, kib, 16 * kib, 64 * kib, mib, 16 * mib} {
		w := plain("pingpong", n)
		loop := versus(w, ratio(1.15), encrypted).named("%s, encrypted, against a bare TLS loop", w)
		loop.peers = []probe{{"bare TLS loop", encrypted, plain("tlsloop", n)}}
		rows = append(rows, loop,
			versus(w, none, encrypted, everyPeer(2, hosts)...).named("%s, encrypted", w),
			versus(w, ratio(1), plaintext, everyPeer(2, hosts)...).named("%s, plain", w))
	}
	small := versus(plain("pingpong", 8), ratio(1), encrypted, peer(openMPI, 2, hosts), peer(openMPI5, 2, hosts))
	return append(rows, small.named("%s, encrypted, against Open MPI alone", small.work))
}

func progressRows(options) []row {
	overlap := plain("overlap", 4*mib)
	hidden := none
	if runtime.NumCPU() > 2 { // the sender's writes need a core beside the two ranks'
		hidden = atLeast(70)
	}
	return []row{
		versus(overlap, atLeast(70), ours(2, memory), peer(openMPI, 2, memory), peer(mpich, 2, memory)).
			named("overlap: share of a 4 MiB Isend hidden, one process"),
		overTCP(overlap, hidden).named("overlap: share of a 4 MiB Isend hidden, TCP"),
		overTCP(plain("lone", 8), atMost(100)).named("lone Isend arrives with no further call, TCP"),
		overTCP(plain("burst", 8), atMost(100)).named("burst: the last of 8 Isends arrives likewise, TCP"),
		versus(plain("neighbour", gib), atMost(5000), ours(4, memory).with("-instances 2 -shm=false")).
			named("neighbour: longest 8 B round trip beside 1 GiB on one channel"),
	}
}

func hostRows(options) (rows []row) {
	them := peer(openMPI, 8, hosts)
	for _, w := range []what{
		plain("barrier", 0), plain("bcast", 8), plain("bcast", mib), plain("allreduce", 8), plain("allreduce", mib),
		plain("alltoall", 8), plain("alltoall", kib), plain("alltoall", 128*kib),
	} {
		// han is Open MPI's set of two-level collectives, which is off by default.
		peers := []job{them, them.with("--mca coll_han_priority 100")}
		rows = append(rows, versus(w, none, ours(8, hosts), peers...).named("%s, encrypted", w),
			versus(w, ratio(0.5), ours(8, hosts).with("-tls=false"), peers...).named("%s, plain", w))
	}
	return rows
}

func nativeRows(options) (rows []row) {
	for _, lib := range []library{openMPI, mpich} {
		c := peer(lib, 2, memory)
		for _, name := range []string{"pingpong", "allreduce"} {
			for _, r := range []row{
				versus(plain(name, 8), plus(0.15), c.inGo(), c),
				versus(plain(name, 64*kib), ratio(1.05), c.inGo(), c),
				versus(plain(name, mib), ratio(1.05), c.inGo(), c),
				versus(plain(name, 8), map[string]target{"pingpong": plus(0.125)}[name], c.inGoMixed(), c).named("%s under MainMixed", plain(name, 8)),
			} {
				r.peers[0].column = "C"
				rows = append(rows, r.named("%s on %s", r.work, lib))
			}
		}
	}
	return rows
}

func expressRows(options) (rows []row) {
	for _, name := range []string{"pingpong", "allreduce"} {
		for _, n := range []int{8, mib} {
			rows = append(rows, versus(plain(name, n), none, ours(2, memory), peer(express, 2, memory)))
		}
	}
	return rows
}

// onDevices compares hybdev with nativedev, and shows niodev beside them.
func onDevices(program string, np int, w what, t target) row {
	r := versus(w, t, ours(np, memory), peer(openMPI, np, memory).inGo())
	r.ours.column, r.ours.job.program, r.peers[0].job.program = "hybdev", program, program
	nio := ours(np, tcp)
	nio.program = program
	r.beside = []probe{{"niodev", nio, w}}
	return r.named("%s, %d ranks", w, np)
}

func nasRows(o options) (rows []row) {
	np := min(max(1<<(bits.Len(uint(runtime.NumCPU()))-1), 2), 16)
	for _, kernel := range []string{"EP", "IS", "CG", "MG"} {
		rows = append(rows, onDevices(nas, np, what{name: fmt.Sprint("NAS ", kernel, " ", o.class)}, ratio(1.05)))
	}
	return rows
}

func footprintRows(options) []row {
	many := versus(plain("memory", 0), atMost(32), ours(10_000, memory))
	many.ours.column = "hybdev"
	return []row{
		onDevices(osu, 16, startToExit, none),
		onDevices(osu, 16, plain("sockets", kib), none).named("sockets after an alltoall, 16 ranks"),
		onDevices(osu, 16, plain("memory", kib), none).named("memory a rank after an alltoall, 16 ranks"),
		many.named("memory a rank after a barrier and an allreduce, 10,000 ranks"),
	}
}

func instanceRows(options) (rows []row) {
	for _, w := range []what{
		plain("pingpong", 8), plain("stream", 8), plain("stream", mib), plain("allreduce", 8), plain("alltoall", 128*kib),
	} {
		r := versus(w, none, ours(8, hosts))
		r.ours.column = "1 instance"
		r.peers = []probe{{"2 instances", ours(8, hosts).with("-instances 2"), w}}
		r.beside = []probe{{"4 instances", ours(8, hosts).with("-instances 4"), w}}
		rows = append(rows, r)
	}
	return rows
}

func packingRows(options) (rows []row) {
	for _, j := range []job{ours(2, memory), ours(2, tcp)} {
		for _, n := range []int{kib, 64 * kib, mib} {
			rows = append(rows, row{
				work:   fmt.Sprintf("%s in runs of 64 B, %s", size(n), j.fabric),
				ours:   probe{"datatype", j, plain("strided", n)},
				peers:  []probe{{"contiguous", j, plain("pingpong", n)}},
				beside: []probe{{"Pack and Unpack", j, plain("pack", n)}},
			})
		}
	}
	return rows
}
