package link

// # Packets
//
// Numbers are little-endian. A packet has 60 bytes beside its payload, so at MTU 1500 over IPv4 it
// carries 1412.
//
//	offset   bytes  field
//	0        1      bits 7–4: the version, 2. Bit 0: plain
//	1        7      sequence number: every packet to a peer, of any kind, takes the next
//	8        4      the sender's node number
//	12       1      bit 3: urgent, that is, acknowledge at once. Bits 2–0: the kind
//	13       1      lane
//	14       7 × 2  acknowledgement: counting down from the largest, how many packets arrived, are
//	                missing, arrived, and so on
//	28       4      acknowledgement: the largest packet number that arrived
//	32       4      packet number; it wraps around
//	36       8      offset; it wraps around
//	44       any    payload
//	last 16  16     GCM's tag
//
// The first 12 bytes are never encrypted, and are GCM's nonce. The bytes between them and the tag
// are encrypted or, in a plain packet, are GCM's additional data.
//
// The key is 16 bytes of HKDF-SHA-256, without salt, from the job's id and secret, or from
// gm.Config.Key. HKDF's info is mpj gm packet and three numbers of 8 bytes: the sender's id, the
// receiver's id, and the sequence number divided by 2²³. Each node draws its id at random when it
// starts.
//
//	kind  name           meaning
//	0     data           the lane's bytes from the offset follow
//	1     ack            the acknowledgement alone
//	2     ping           asks for an acknowledgement
//	3     credit         the lane may be sent up to the offset
//	4, 5  bye, farewell  the node is closing; its answer
//	6     probe          was sent to the address whose index is in lane, padded to the size on
//	                     trial. If urgent, the peer checks its own route too
//	7     echo           answers a probe, with the same lane and number, and the probe's size as
//	                     offset
//
// Kinds 0, 2 and 3 have packet numbers and are acknowledged. Kinds 0 to 5 carry an
// acknowledgement.
//
// # The protocol
//
//   - Lanes. Two nodes have up to 256 ordered byte streams each way. Odd lanes go first. gmdev
//     sends the wire protocol in lane 0, in chunks, so an MPI message may have any length.
//   - Reassembly. Bytes that come in order are copied from the packet into the receiver's buffer.
//     Others wait in the node.
//   - Credit bounds what waits. A lane starts with 64 KiB. Its reader then grants up to 2 MiB,
//     from 128 MiB shared by all the node's lanes, and never less than 64 KiB.
//   - Acknowledgements ride on any packet going back. One goes alone after 200 µs, or at once for
//     an urgent packet or a new gap.
//   - Loss. A packet is lost when one sent three later has arrived, or any later one has and 9/8
//     of a round trip and 200 µs have passed. Its data goes again under a new number. When no
//     answer comes, a ping is sent after the smoothed round trip, four deviations (at least 100
//     µs) and 200 µs; the wait then doubles, up to 250 ms.
//   - Congestion. The limit on bytes in flight starts at 48,000 and doubles each round trip. After the first
//     loss it falls by 30% in each round trip with a loss, and otherwise gains a packet.
//   - The mapper probes all of a peer's addresses and takes the first that answers: at first
//     contact, and after four timeouts and 10 ms of silence. Packets start at 1232 bytes, grow
//     when a larger probe is answered, and shrink when only large ones are lost. A path must carry
//     1280 bytes.
//   - Failure. A peer that leaves packets unanswered for mpjrun's -heartbeat is reported as lost,
//     with the addresses tried, unless it is only busy. That ends the job, or under -survive one
//     of the two processes. With -heartbeat 0 gmdev tries for ever. Package gm gives a peer up
//     after its own timeout.
//   - Idle nodes send nothing, so a receiver does not notice that a sender has died. A node that
//     waits for credit, or for the answer to a directed send, checks on its peer each second.
//
// # Keys and replays
//
// Two nodes share a host if they offer the same addresses and have the same host name and, on
// Linux, the same boot id and network namespace. The sender chooses the form and the receiver
// takes either. The tag covers that choice.
//
//   - Keys come from the job's secret, which is never sent, and differ for each run, pair and
//     direction. Each seals at most 2²³ packets.
//   - Replays. A node remembers which of a peer's latest 1024 sequence numbers it has seen. It
//     drops those, and all older ones.
//   - A damaged, forged or replayed packet is dropped. It gets no answer and leaves nothing in
//     memory, so a flipped bit is just a lost packet.
