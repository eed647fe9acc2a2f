package wire

// # The wire protocol
//
// Every network device carries the same frames, over one ordered byte stream each way between two
// processes. This is version 2. Peers of different versions refuse each other. Numbers are
// little-endian. Payloads are in the sender's byte order, so the hosts of a job must share one.
// Processes that talk through shared memory lay the same frames out differently.
//
// # Frames
//
// A frame is a 64-byte header and, for two kinds, a payload.
//
//	offset  bytes  field
//	0       1      kind
//	1       1      code
//	2       2      zero
//	4       4      destination: its rank in the job, which is the short form of its UUID
//	8       4      credit given to the receiver of this frame
//	12      4      origin: its rank in the job; zero in eager and credit
//	16      4      source: its rank in the communicator
//	20      4      stamp: for a collective, a digest of the call, operation, root and count
//	24      8      context; in data, the offset in the payload
//	32      8      tag
//	40      8      element type, as in mpjbuf/format_doc.go
//	48      8      size in bytes
//	56      8      id of a rendezvous, among those of the rank that sends its message
//
//	kind  name             meaning
//	1     request to send  A message whose payload waits at the sender. Code 1: it would have been
//	                       eager, given credit.
//	2     clear to send    Send the payload of rendezvous id, up to byte size. It is repeated as the
//	                       data arrives.
//	3     data             size bytes of rendezvous id follow.
//	4     end              Rendezvous id ends without data. Code 0: it is empty, or did not fit its
//	                       receive; 1: cancelled; 2: revoked; 3: too many messages wait; 4: a rank
//	                       that it needs is dead.
//	5     cancel           Withdraw rendezvous id. It is answered by end if nothing has matched it,
//	                       and ignored otherwise.
//	6     revoke           The context is revoked at the destination.
//	128   eager            A message. size bytes follow.
//	129   credit           Only the credit field counts.
//
// A standard send up to the eager limit (-psl) is one eager frame, if there is credit. Every other
// send is a rendezvous: the sender writes a request to send, the receiver answers with a clear to
// send once a receive matches, and the data follows. A request to send needs no credit and keeps
// its place in the stream, so a posted receive always finds its message.
//
// Payloads go in chunks (1 MiB over TCP), and other frames pass between them. The receiver asks
// for at most three chunks ahead (3 MiB at least), which bounds what they wait behind.
//
// A frame of unknown kind, for or from a rank that is elsewhere, without credit or with data that
// was not asked for fails the job.
//
// # Credits
//
// Credits bound the memory that a receiver spends on messages that have no receive yet. A sender
// pays for each eager message.
//
// A message costs 256 bytes plus its size rounded up to a power of two, 64 at least. A process
// starts by giving a quarter of its budget (-budget) to its peers in equal allowances, and takes back
// those of the peers that it reaches through shared memory. The cost of an eager message comes
// back once it has been received: on the next frame, or in a credit frame when a quarter of the
// allowance has gathered.
//
// A request to send with code 1 asks for more. The receiver doubles that peer's allowance while more
// than half of its budget is unspent. It also answers with a clear to send at once, if the budget
// can hold the payload.
