package xdev

// A Meeting names one occasion on which ranks of a process share a value.
type Meeting struct {
	Context uint64
	Key     int
}

type meeting struct {
	value   any
	visited int
}

// Meet gives the local ranks that call it with the same name the same value,
// without waiting for each other. The first one's create makes it, and says how
// many ranks will come; after the last, the process forgets it. create must not call Meet.
func Meet[T any](p *Process, name Meeting, create func() (value *T, ranks int)) *T {
	p.mu.Lock()
	defer p.mu.Unlock()
	m := p.meetings[name]
	if m == nil {
		value, ranks := create()
		m = &meeting{value: value, visited: -ranks}
		if p.meetings == nil {
			p.meetings = make(map[Meeting]*meeting)
		}
		p.meetings[name] = m
	}
	if m.visited++; m.visited == 0 {
		delete(p.meetings, name)
	}
	return m.value.(*T)
}
