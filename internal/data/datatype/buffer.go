package datatype

// A Buffer is a run of a message's bytes in a rank's memory.
type Buffer struct {
	// Data is exactly those bytes if Layout is nil. Otherwise Layout selects them
	// from Data, and the run starts Offset bytes into what it selects.
	Data   []byte
	Layout *Layout
	Offset int
	Len    int
}

// Slice returns the n bytes of b that start at offset.
func (b Buffer) Slice(offset, n int) Buffer {
	if b.Layout == nil {
		return Buffer{Data: b.Data[offset : offset+n], Len: n}
	}
	return Buffer{Data: b.Data, Layout: b.Layout, Offset: b.Offset + offset, Len: n}
}
