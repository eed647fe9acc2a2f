package mpi

// IsInter reports whether c is an intercommunicator: one that joins two groups,
// and on which ranks name the members of the other.
func (c *Comm) IsInter() bool { return c != nil && c.core().IsInter() }

// RemoteSize returns the number of ranks in the other group of an intercommunicator, or else 0.
func (c *Comm) RemoteSize() int { return c.RemoteGroup().Size() }

// RemoteGroup returns the other group of an intercommunicator, or else the empty group.
func (c *Comm) RemoteGroup() Group {
	if !c.IsInter() {
		return Group{}
	}
	return Group{c.core().Peers(), c.core().Owner()}
}

// IntercommCreate joins c's group to another that makes the same call, and with
// which it shares no rank. It is collective over both. leader is a rank of c, and
// only it uses the other arguments: it reaches the other group's leader as rank
// remoteLeader of bridge. The tag has nothing to do with those of messages.
func (c *Comm) IntercommCreate(leader int, bridge *Comm, remoteLeader, tag int) (*Comm, error) {
	inter, err := c.core().IntercommCreate(leader, bridge.core(), remoteLeader, tag)
	return c.made("IntercommCreate", inter, err)
}

// Merge returns the communicator of both groups of an intercommunicator. It is
// collective. All ranks of a group pass the same high, and a group that alone
// passes true comes second.
func (c *Comm) Merge(high bool) (*Comm, error) {
	merged, err := c.core().Merge(high)
	return c.made("Merge", merged, err)
}
