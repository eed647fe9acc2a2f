package main

import "strings"

// twoProcesses is two ranks of one host, each in a process of its own.
var twoProcesses = ours(2, memory).with("-instances 2")

// sharedMemoryPeers returns the peers, with the settings worth trying at a size.
func sharedMemoryPeers(bytes int) []job {
	peers := everyPeer(2, memory)
	if bytes >= 4*kib {
		// From here the peers can have the kernel copy between their processes. Two
		// copies through shared memory are often faster, so both are tried.
		for _, j := range peers {
			if flags, ok := otherCopy[j.lib]; ok {
				peers = append(peers, j.with(flags))
			}
		}
	}
	return peers
}

// otherCopy holds the flags that turn a library's single copy from its default.
var otherCopy = map[library]string{
	openMPI:  "--mca btl_vader_single_copy_mechanism none",
	openMPI5: "--mca smsc ^cma",
	mpich:    "-genv UCX_TLS posix,self",
	mpich5:   "-genv MPIR_CVAR_CH4_CMA_ENABLE 0",
}

// everyPeer has Intel MPI and MVAPICH only in shared memory. Their settings for TCP have not been tuned.
func everyPeer(np int, f fabric) []job {
	peers := []job{peer(openMPI, np, f), peer(openMPI5, np, f), peer(mpich, np, f), peer(mpich5, np, f)}
	if f == memory {
		peers = append(peers, peer(intelMPI, np, f), peer(mvapich, np, f))
	}
	return peers
}

func onOneHost(us job, w what, goal float64) row {
	return versus(w, ratio(goal), us, sharedMemoryPeers(w.bytes)...)
}

func oneHostRows(options) (rows []row) {
	us := twoProcesses
	for _, w := range basicCalls {
		rows = append(rows, withinHost(us, w))
	}
	for _, name := range []string{"put", "fetchadd"} {
		rows = append(rows, versus(plain(name, 8), ratio(1), us, append(everyPeer(2, memory), peer(oshmem, 2, memory))...))
	}
	return append(rows, onOneHost(us, plain("winstream", 8), 1))
}

// manyProcessRows has more processes than most machines' cores. MPICH cannot yield, so it is left out.
func manyProcessRows(options) (rows []row) {
	us := ours(16, memory).with("-instances all")
	for _, w := range []what{touched("pingpong", 8), plain("barrier", 0), touched("allreduce", 8), touched("alltoall", kib)} {
		rows = append(rows, versus(w, ratio(1), us, peer(openMPI, 16, memory)))
	}
	return rows
}

func programRows(options) []row {
	us := ours(2, memory)
	return []row{
		onOneHost(us, touched("alltoallv", kib), 0.9),
		onOneHost(us, touched("allgatherv", kib), 0.9),
		onOneHost(us, touched("reducescatterblock", kib), 0.9),
		onOneHost(us, touched("gatherscatter", kib), 0.9),
	}
}

func apiRows(o options) (rows []row) {
	names := strings.Fields("pingpong ssend bsend rsend isend send_init probe mprobe sendrecv stream halo halo_init gatherscatter")
	for name := range strings.FieldsSeq(`bcast gather gatherv scatter scatterv allgather allgatherv alltoall alltoallv alltoallw
		reduce allreduce reducescatter reducescatterblock scan exscan
		neighborallgather neighborallgatherv neighboralltoall neighboralltoallv neighboralltoallw`) {
		names = append(names, name, "i"+name, name+"_init")
	}
	cases := []what{
		plain("barrier", 0), plain("ibarrier", 0), plain("barrier_init", 0),
		touched("column", 8000), touched("xface", 80_000), touched("yface", 80_000),
	}
	for _, n := range o.sizes {
		for _, name := range names {
			cases = append(cases, touched(name, n))
		}
		if n >= 64 { // one run of the layout
			cases = append(cases, touched("strided", n), touched("pack", n))
		}
	}
	for _, w := range cases {
		goal := 1.15
		if w.bytes <= 4*kib {
			goal = 1
		}
		rows = append(rows, onOneHost(ours(2, memory), w, goal).named("%v, one process", w),
			onOneHost(twoProcesses, w, goal).named("%v, two processes", w))
	}
	return rows
}

func solverRows(options) (rows []row) {
	const rowBytes = 32 * 8
	for _, layout := range []struct {
		name string
		us   job
	}{{"one process", ours(2, memory)}, {"two processes", twoProcesses}, {"two hosts", ours(2, hosts)}} {
		peers := everyPeer(2, layout.us.fabric)
		rows = append(rows,
			versus(plain("solvercomm", rowBytes), ratio(0.75), layout.us, peers...).named("solver, in communication, %s", layout.name),
			versus(plain("solver", rowBytes), none, layout.us, peers...).named("solver, in all, %s", layout.name))
	}
	return rows
}

func wholeRows(options) (rows []row) {
	for _, np := range []int{2, 3, 8} {
		for _, w := range []what{plain("halo3d", 8*kib), plain("transpose", 128*kib), plain("samplesort", 128*kib), plain("gradients", 4*mib)} {
			peers := []job{peer(openMPI, np, memory), peer(openMPI5, np, memory)} // the others cannot yield
			if np == 2 {
				peers = sharedMemoryPeers(w.bytes)
			}
			for _, w := range []what{w, plain(w.name+"_litter", w.bytes)} {
				rows = append(rows, versus(w, ratio(0.9), ours(np, memory), peers...).named("%v, %d ranks, one process", w, np),
					versus(w, ratio(0.9), ours(np, memory).with("-instances all"), peers...).named("%v, %d ranks, a process each", w, np))
			}
		}
	}
	return rows
}

// againstCheckout turns rows into ones that compare this build with the other checkout's.
func againstCheckout(rows []row) (turned []row) {
	seen := map[probe]bool{}
	for _, r := range rows {
		if seen[r.ours] || strings.HasSuffix(r.ours.what.name, "_init") {
			continue
		}
		seen[r.ours] = true
		other := r.ours
		other.column, other.job.other = "other checkout", true
		// A release without shared memory between processes has no such flag.
		other.job.flags = strings.TrimSuffix(other.job.flags, " -shm=false")
		r.peers, r.beside, r.target = []probe{other}, nil, ratio(1.1)
		if r.ours.what.name == "overlap" { // a share, which has no ratio
			r.target = none
		}
		turned = append(turned, r)
	}
	return turned
}
