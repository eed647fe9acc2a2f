package mpi

// Revoke makes every pending and later call on c fail with [ErrRevoked], at every
// rank, except Agree, Shrink and calls that do not communicate. It is not collective:
// a rank that has met a failure calls it to stop the others waiting.
// Once it has returned, the revocation reaches all survivors even if the caller dies.
func (c *Comm) Revoke() error { return c.fail("Revoke", c.core().Revoke()) }

// Agree returns whether ok was true at every rank that took part. All survivors get
// the same answer and the same error, whoever dies meanwhile. It is collective over
// the survivors, and works on a revoked communicator.
//
// The error is [ErrProcFailed] if a rank died without taking part, unless every survivor
// has acknowledged that with [Comm.AckFailed]. The answer holds even then. On an
// intercommunicator, each group gets the other's answer.
func (c *Comm) Agree(ok bool) (bool, error) {
	all, err := c.core().Agree(ok)
	return all, c.fail("Agree", err)
}

// Shrink returns a communicator of c's survivors, in the same order, without c's
// topology and attributes. All of them get the same group, which leaves out every
// death that any had seen. It is collective over the survivors, and works on a
// revoked communicator. A rank of the result may have died since.
func (c *Comm) Shrink() (*Comm, error) {
	next, err := c.core().Shrink()
	return c.made("Shrink", next, err)
}

// Failed returns the ranks of c, of both groups if it has two, that the caller knows
// to be dead, in the order of their deaths. It does not communicate, and the group only grows.
func (c *Comm) Failed() Group {
	if c == nil {
		return Group{}
	}
	return Group{c.core().Failed(), c.core().Owner()}
}

// AckFailed is Failed, and acknowledges those deaths on c. While one is not
// acknowledged, a receive or probe from [AnySource] fails with [ErrProcFailed].
// A death that no survivor acknowledges or shrinks away fails the job at its end.
func (c *Comm) AckFailed() Group {
	if c == nil {
		return Group{}
	}
	return Group{c.core().AckFailed(), c.core().Owner()}
}
