package gm

// # Messages in lanes
//
// Port p receives priority q in lane 2p + q. There each message has a header: its kind (one byte:
// 0, or 1 if directed), the sender's port (one byte) and its length (four), and if directed the
// region and the offset (eight each). Lane 255 answers each directed send with such a header: kind
// 2 if it was written and 3 if refused, with its lane in place of the port.
//
// # Limits and rules
//
//	ports           127 for each node, with up to 2²⁰ send tokens and as many receive tokens each
//	messages        0 to 2³¹−1 bytes, in order from one node to one port within a priority
//	buffers         a message takes the oldest provided buffer that holds it, from the lowest
//	                power-of-two size class that has one; if there is none it waits
//	directed sends  write into a registered region; one that does not fit writes nothing and fails
//	                with ErrRegion
//	completion      a Sent event means that the other node has the message, not that its program has
//	                taken it
//	closing         Close finishes the node's sends, directed ones included, and drops arriving
//	                messages that have no buffer
//
// The package differs from GM in these ways: it is safe from many goroutines, any memory may be
// sent without registering it, a message may take a buffer of a larger class, and the program
// hands round the nodes' addresses itself.
