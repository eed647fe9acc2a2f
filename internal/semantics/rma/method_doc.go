package rma

// # Messages
//
// A request is a message on a context of a private communicator. A reply is an ordinary message
// whose receive is already posted. Large puts and gets go straight between the two memories. Quiet
// and Flush make one round trip to each target that was sent a write.
//
// Puts of up to 256 bytes, and atomics that fetch nothing, are bundled for each target. A bundle
// leaves when it reaches 64 KiB, when the rank waits for anything, or after about a millisecond.
// What a process bundles for one window stays within -budget, however many targets it has.
//
// # Shared memory
//
// The allocated memory of a host's ranks lies in one shared file, which each process maps whole.
// If any process cannot map it, they all use messages. A rank zeroes its own arrays, so that their
// pages lie near it.
//
// Each rank's window lock and accumulate lock are words in that file, which direct accesses and
// the server both take. Accumulates hold their lock for up to 32 KiB at a time, which is why they
// work on every type. Once ranks queue for a window lock, the target's process grants it, as it
// always does shmem's locks. A direct write sends a message only to wake a goroutine that may be
// parked on that word.
