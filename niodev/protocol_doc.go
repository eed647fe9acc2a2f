package niodev

// # Opening a connection
//
// A connection begins with the handshake of package secure. The caller introduces itself with its
// process index (4 bytes) and the UUID of the process that it wants (16). It tries a peer's
// addresses 100 ms apart, and goes on only at the first that answers rightly. The listener then
// sends 1 to use this connection, or 2 if both called and the lower process's connection is the
// one. Neither end has a time limit; a caller reports a silence. Either of two processes may call,
// so each must be able to reach the other.
