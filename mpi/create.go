package mpi

// SplitShared returns the communicator of the ranks that share the caller's heap,
// ordered by key and then by rank. It is collective.
func (c *Comm) SplitShared(key int) (*Comm, error) {
	if err := c.core().Intra(); err != nil {
		return nil, c.fail("SplitShared", err)
	}
	part, err := c.core().Split(c.core().Owner().Endpoint.Process().Job().Process, key)
	return c.made("SplitShared", part, err)
}

// Create returns the communicator of g, which is part of c's group, or nil for a
// rank that g lacks. It is collective over c. Ranks may pass different groups, if
// those do not overlap. On an intercommunicator, each side passes one group of its
// own ranks, and all get nil if either is empty.
func (c *Comm) Create(g Group) (*Comm, error) {
	next, err := c.core().Create(g.table)
	return c.made("Create", next, err)
}

// CreateGroup is Create, but only the members of g need call it; any other gets
// nil at once. Calls that a rank's goroutines make at the same time need different
// tags, which have nothing to do with those of messages.
func (c *Comm) CreateGroup(g Group, tag int) (*Comm, error) {
	next, err := c.core().CreateGroup(g.table, tag)
	return c.made("CreateGroup", next, err)
}
