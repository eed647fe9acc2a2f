package ipcdev

// # How a message travels
//
//   - up to 88 bytes: in one slot of a ring; up to 24 are in the very cache line that the receiver
//     polls.
//   - up to the eager limit (128 KiB): copied in and out in chunks, so that the two copies
//     overlap. A derived datatype is packed and unpacked there.
//   - larger: likewise, once its receive is posted.
//   - larger and contiguous, if it is an Isend, the sender serves several ranks at once, or ranks
//     outnumber cores: in one copy by the kernel, which is slower but can do without the sender:
//     the receiver reads from one end while the sender writes from the other.
//   - a synchronous send that fits one chunk: with its request to send, so that a posted receive
//     needs no further round trip.
//
// Between two processes that have one rank each, the ranks' engines write and read small messages
// themselves, which is the quickest way.
//
// A message up to the eager limit that fits the ring and the pool stays there while its receiver
// computes.
//
// If the kernel denies the single copy (process_vm_readv), as some containers do, large messages
// use the ring, and nothing is printed. Under Yama's ptrace_scope 1, a process that meets a
// sibling lets their parent's descendants attach to it, which the copy needs. It never names
// process 1.
//
// A waiting rank polls the rings, which takes no system call. With more ranks than cores it yields
// between polls. After 2 ms it parks, and a sender wakes it with one byte on a Unix socket. Sends
// go on while ranks compute, after a delay of up to 4 ms. A process that dies is reported as it is
// on the network.
//
// # Memory and limits
//
// A process maps two rings for each peer that it talks to, and only the pages that messages have
// touched take memory. Chunks too long for a ring, of up to 32 KiB, go through the sender's pool:
// 1 MiB for each process, whatever its peers. While that is in use, they are cut to fit the ring.
//
//	processes  one ring  mapped by each  on the host, if every ring is filled
//	2          256 KiB   0.5 MiB         0.5 MiB
//	16         256 KiB   7.5 MiB         60 MiB
//	64         64 KiB    7.9 MiB         252 MiB
//	256        32 KiB    16 MiB          2 GiB
//
// The rings do not count against -budget. Each peer also takes two descriptors. Up to 4,096
// processes of a host share memory, and any more use the network.
//
// Every length, rank and address read from the rings is checked, and a wrong one ends the job with
// "the memory shared with it is damaged". Only the rings' contents are checked: the words that say
// who is parked are not, and a payload and its tag carry no checksum.
//
// A failed receive revokes the sender's next write, and waits for one that the kernel has begun,
// so its buffer never changes afterwards. It does not wait for a sender that a signal or a
// debugger has stopped. For one whose cgroup is frozen in mid-copy, it waits until that is thawed
// or killed.
