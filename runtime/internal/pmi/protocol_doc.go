package pmi

// # PMI-1
//
// PMI only arranges a rendezvous. A process reaches the launcher on PMI_FD, or at PMI_PORT with
// initack.
//
//  1. Every process puts mpj-machine-<rank>, a digest of its kernel and network namespace, and a
//     P-256 public key. Barrier.
//  2. Process 0 listens, on loopback if all are on one machine, and puts mpj-rendezvous: its
//     public key and its addresses. Barrier.
//  3. Every process gets that, and tries all the addresses at once.
//
// A process that cannot do its step puts a zero byte and its error in place of the value. Process
// 0 passes that on, and all exit with it.
//
// A value is stored in pieces of 120 bytes under <key>.0, <key>.1 and so on, in hexadecimal behind
// m (more follow) or z (the last). Processes end with finalize. After a lost failure one sends
// abort instead, so that the launcher removes a frozen process. The launcher has a minute for each
// call, MPJ_JOIN_TIMEOUT for each barrier, 10 s for finalize and 1 s for abort. The same holds
// under PMIx.
//
// Hydra can take an exit with 0 in mid-job for success. So under Hydra each process starts a
// /bin/sh that shares its PMI connection. If the process ends without dismissing that shell, the
// shell sends abort. Under -survive it sends finalize for any process but 0, and the job goes on.
