package pmix

// # PMIx
//
// PMIx arranges the rendezvous in the same three steps as package pmi, with whole values. A
// program uses it if a PMIX_SERVER_URI variable is set, unless PMI-1 is offered too, MPJ_ALONE is
// set, or it was built for nativedev. The client speaks OpenPMIx's own protocol over TCP, with the
// native credential and the hash store. It takes the first of these encodings that the server
// offers:
//
//	encoding  variable           integers     offered since OpenPMIx
//	v41       PMIX_SERVER_URI41  varints      4.1
//	v4        PMIX_SERVER_URI4   varints      4.0
//	v3        PMIX_SERVER_URI3   fixed width  3.0
//	v21       PMIX_SERVER_URI21  fixed width  2.1
//
// All four are tested on two hosts under Open MPI 4.1.4 (OpenPMIx 4.2.2) and 5.0.11 (OpenPMIx
// 5.0.8). So are v41 and v3 on one host with every item's type named, which PMIX_BFROP_BUFFER_TYPE
// can ask for. Jobs on one host have also run under OpenPMIx 2.1.1, 2.1.3rc1, 2.1.4 and 3.1.2, for
// which the tests use a mock. Slurm, other releases and big-endian hosts are untested. A 32-bit
// server has a shorter header, and does not work.
//
// OpenPMIx 2.1 to 2.2.2 and 3.0 to 3.1.2 send the handshake's status twice, which the client sees
// from where the first reply's tag lies. An IPv6 address in the URI may lack brackets.
//
//	command             used for
//	job information     pmix.job.size. Values carry no length, so the client searches a reply for
//	                    its key instead of decoding the rest
//	commit, fence, get  a put, in both scopes; a barrier, with pmix.collect; a get. OpenPMIx 5 sends
//	                    a value from another host with varints even to a v3 client, which therefore
//	                    reads both forms
//	finalize            every exit. After a failure all but process 0 then stay for the grace and 1
//	                    s, since Open MPI kills the job at the first exit with a status
//	abort               a lost failure, as under PMI-1
//
// Open MPI's mpirun exits with the job's status. If the connection to the server ends, the job
// fails. A server that offers none of the encodings, takes only munge credentials or does not
// answer within a minute gets an error that names the cause and the other ways to start.
