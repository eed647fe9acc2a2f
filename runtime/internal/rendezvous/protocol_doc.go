package rendezvous

// # The rendezvous
//
// Each process connects to process 0 by TCP, with the handshake of package secure. The client
// introduces itself with its index, and the server with the heartbeat. The secret is MPJ_SECRET,
// or under a launcher what the two ends' keys agree on. Unless encryption is off, TLS is used
// within a host too.
//
// The frames of package control follow. A byte ff anywhere on the connection, below TLS, is a
// heartbeat, so the data's own fe and ff are sent as fe 00 and fe 01. When every process has
// joined, the server sends each its Join back, and the process repeats it to show that it is still
// there. Then the server stops listening and sends Welcome. The job's secret in it is random, and
// is XORed with HMAC-SHA256(the handshake's secret, job ‖ id).
//
// Until Welcome, a process that hangs up or falls silent only frees its index. If a Join claims an
// index that is taken, the server asks the earlier process to repeat its own: an answer fails the
// job, and otherwise the later process takes its place. With MPJ_RENDEZVOUS, a process that loses
// process 0 before Welcome dials again.
//
// If its Door is open, the server listens until the job is over. It numbers each newcomer after
// all earlier processes, and says so in that one's Welcome.
