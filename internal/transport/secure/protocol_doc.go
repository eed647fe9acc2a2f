package secure

// # The handshake
//
// niodev, the rendezvous, srun's agents and shared memory all open a connection in the same way.
//
//	from      bytes
//	caller    a greeting, and MAC('h')
//	listener  a greeting, and MAC('c')
//	both      the handshake of TLS 1.3, if the greetings call for it. All that follows is inside it
//	caller    MAC('p')
//
// MAC(r) is HMAC-SHA-256, keyed with the secret, of the byte r and the greetings so far.
//
//	bytes  field of a greeting
//	4      MPJ, and the handshake's version, 1
//	2      the protocol that follows, and its version: T for niodev, R for a rendezvous, A for an
//	       agent, S for shared memory
//	1      1 in a refusal, which ends here. It answers another version or a wrong MAC. Garbage gets
//	       no answer
//	1      1 if encryption is off. If the two differ, both ends fail after the last MAC
//	8      in niodev, if the connection's two addresses are equal: a digest of the host's name, boot
//	       and network namespace. Otherwise zero
//	32     the listener's Ed25519 key, which is random for each process. The caller accepts no other
//	       in TLS
//	16     a nonce
//	       the protocol's own introduction
//
// TLS follows unless encryption is off, or both digests are the same and not zero. A listener
// keeps one unproven connection for each expected caller plus 256, and drops the oldest beyond
// that.
//
// crypto/tls keeps a connection's keys for as long as it lasts. Past about 390 GB one way,
// AES-GCM's margin of safety is less than the 2⁻⁵⁷ that TLS aims at.
//
// A record's length is checked only with the whole record. So niodev reports one that stays
// unfinished for two heartbeats, as it would a silence. A control connection finds out once enough
// heartbeats have filled the record.
