package launch

// # From mpjrun to an agent
//
// ssh runs one fixed sh command, in bootstrap.go, which holds none of the user's text. Lines that
// do not belong, such as banners, are skipped.
//
//	host:    MPJ-HOST Linux x86_64
//	mpjrun:  <SHA-256 of the agent> <its size> <a public key>
//	host:    MPJ-NEED                       only if it is not in the cache
//	mpjrun:  <the bytes>
//	agent:   MPJ-AGENT 3 speaks protocol 1 in pool <hash> <a public key>
//
// The keys are there only under -ssh with encryption. The agent then begins the handshake of
// package secure on these streams. The pool is a hash of the kernel's boot id, the CPUs allowed
// and, under a CPU quota, the container. Hosts of one pool count each other's ranks when they
// decide whether to spin, so mpjrun sends Start once it has heard from all.
//
// The agent is the user's program, which MPJ_AGENT turns into one before its main package is
// initialized. It is mpjrun itself if the program does not link this release of the library, if -x
// sets LD_LIBRARY_PATH, or under srun with encryption.
//
// One srun runs a script on all nodes, which share its streams. Each node answers every order with
// a line that begins with MPJ-NODE and its name. ! and a cause is a failure. These are the orders:
//
//	mpjrun sends                                      each node answers
//	nothing yet                                       each node answers what uname -sm says
//	offer, and an agent's size, SHA-256 and platform  it answers MPJ-NEED if that is its platform
//	                                                  and not in its cache, or else ok
//	if any needs it, take, the size and the bytes     it answers ok
//	run                                               it answers, as the agent, with a P-256 public
//	                                                  key and its pool
//	as JSON, its own public key and addresses         it answers "called", after the handshake at
//	                                                  one of them. Each end introduces itself by its
//	                                                  key, and the secret is what the two keys agree
//	                                                  on
//
// A yamux session follows, on ssh's streams or on that call. mpjrun opens five streams, in this
// order:
//
//  1. control: frames
//  2. standard input: pieces for rank 0's process, each behind a 4-byte length. For the length 0,
//     the agent waits until the process blocks in a read, and answers with its size
//  3. standard output: Output frames
//  4. standard error: Output frames
//  5. staging: the bytes of the files in Need, back to back
//
// # From an agent to a process
//
// MPJ_CONTROL=20,21 names two inherited pipes, from and to the agent. The secret comes in Welcome,
// so it is in no argument or environment. With -tag-output, a line that a rank has tagged itself
// begins with the bytes 00 1e, which mpjrun removes.
//
// A host's processes share a process group. Its leader is a shell, shown as mpjrun-keeper, that
// kills the group when its pipe from the agent closes. Another, mpjrun-sweeper, removes the build
// folder in the same way if mpjrun is killed.
