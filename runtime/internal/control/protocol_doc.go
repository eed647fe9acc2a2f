package control

// # Frames
//
// Integers are big-endian.
//
//	bytes  field
//	1      M
//	1      the version, 1. Any other ends the connection with an error that says so
//	1      the kind
//	1      0
//	4      the index of the process that the message comes from
//	4      f, at most 256 MiB
//	4      d, at most 256 MiB
//	f      fields: a JSON object, as the types in message.go define it. Users' text is in base64
//	d      data
//
// A reader allocates as bytes arrive, not as lengths claim. An agent relays kinds that it does not
// know, and the others ignore them.
//
// A process goes Join, Welcome, Card, Table, Done, Release, with one Card and Table for each of
// its devices that trades addresses. End may come at any point. Nobody closes a device before
// Release, so the sends of a rank that has returned are still delivered.
//
// # Who is alive
//
// Only the coordinator ends a job, and its End gives every rank the same cause. One limit, the
// heartbeat, governs all that follows; 0 turns it off. Silence is counted in eighths of it while
// the watcher runs, so a suspension of the whole job costs one eighth.
//
//   - a host, and mpjrun: watched by each other; Beats from the agent, which runs none of the
//     program's goroutines.
//   - a process under mpjrun: watched by its agent; Beats or, on Linux, CPU time used or waited
//     for.
//   - a process of a rendezvous: watched by process 0, which they all watch; Beats or, on Linux,
//     bytes from a thread outside Go's scheduler, read yet or not.
//   - a TCP connection of niodev: watched by each end; the other kernel's acknowledgements of data
//     and probes; a full window is no fault.
//   - gmdev's packets; niodev's handshake: watched by the sender; an answer from the process.
//
// A device gives no peer up. It reports a broken connection, which its process sends on as
// Suspect, or a silence. A busy process is silent too, so the sender first asks it, through the
// coordinator, whether it was responsive for the last heartbeat: never stopped, and with no
// goroutine waiting more than a sixteenth of it for a turn. If both were, and the silence goes on,
// the path is at fault and Suspect follows. A Suspect after Release is ignored.
//
// # Blame
//
// The first failure is blamed, with two exceptions, because a death's effects can be reported
// before the death.
//
//   - echo: a Suspect, or what a rank did on seeing a failure; gives way to any other cause within
//     0.6 s, for which End is held back; killed and lost at any time.
//   - exited: a process left in mid-job; gives way to killed.
//   - killed: a process died of a signal, other than the agent's last SIGKILL.
//   - direct: a rank's error, panic or Abort; a timeout.
//   - deadlock: no rank can go on, under -check or mpitest.
//   - lost: silence, or a broken link to an agent.
