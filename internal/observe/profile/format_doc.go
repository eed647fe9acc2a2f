package profile

// # The trace
//
// A trace is in Chrome's Trace Event Format.
//
//	event                       meaning
//	a process, a thread         a process of the job, and a rank. Calls that a rank's goroutines
//	                            make at once go on extra tracks
//	a slice                     a call, with place (its file and line), comm, peer (a rank of the
//	                            world), tag and bytes. unfinished marks one that never returned
//	a slice of category region  a region, with place. Regions have tracks of their own, one for each
//	                            depth
//	Irecv done                  the moment when the program found a non-blocking receive complete
//	arrival                     inside a receive that began before its send, the moment when it had
//	                            the message. Its category is message, and that of calls is mpi
//	an arrow                    a point-to-point message, from its send to its receive. Collectives
//	                            have none
//	start, end                  the ends of the rank's body
//
// otherData has formatVersion (1), command, device, ranks, failure, truncated and clockErrorNs.
// The version rises only when a field goes or changes its meaning, so what reads an older trace of
// format 1 reads a new one.
//
// Newcomers and children are numbered after all earlier ranks, and ranks counts the numbers given
// out. Each of them may add calls beyond -trace-limit: its share of that, among all ranks so far.
//
// Processes send their records every 0.1 s, and less often in a job of more than 50 processes. One
// that is killed or calls os.Exit loses what it had not sent.
//
// # Clocks
//
// Processes under one Linux kernel and time namespace share a clock, and are aligned exactly. Any
// other clock is compared with mpjrun's by round trips, before the ranks start and throughout the
// job, which follows drift. Clocks are then shifted so that no message arrives before it was sent,
// if fixed shifts can do that. clockErrorNs bounds the error between two clocks at the times of
// those comparisons; it is -1 if unknown.
//
// # The report
//
//	part                  shows
//	time in MPI           the share of the ranks' time in which at least one of a rank's goroutines
//	                      was in a call
//	imbalance             the longest time that a rank spent outside MPI, divided by the mean. 1 is
//	                      even
//	regions               the 40 with the most time: their count, their share in MPI, and the ranks
//	                      that spent the least and the most in them
//	calls                 each call's count, time and bytes, and the ranks that spent the least and
//	                      the most in it
//	lines of the program  the 40 pairs of a call and its file and line with the most time
//	traffic               a heat map of the bytes that each rank addressed to each other, and the
//	                      heaviest pairs
//	message sizes         counts by power of two
//	communicators         the 20 with the most time, by the names from SetName
//	ranks                 every rank's time in the six longest calls. Past 256 ranks, the 128 with
//	                      the most and the least time outside MPI
//
// 1,000 names of communicators are told apart, by their first 200 bytes, and as many of regions.
//
// Traffic is what the program asked for, whichever way an algorithm routes it: a Bcast counts as a
// message from the root to each other rank, and a Get as one from its target. Allreduce,
// ReduceScatter and the scans have no one addressee, and are left out of the map. Past 256 ranks,
// neighbours share a column and a cell, so the page stays under 300 KiB or so.
