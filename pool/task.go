package pool

import "slices"

// A task is one that has no result yet.
type task struct {
	index int
	input []byte // its encoding while it waits in a backlog. In a batch, the worker's inputs have that

	// deaths counts the workers in a row that died with it. A task that has any is a suspect.
	deaths   int
	failures int
	failedAt []int // ranks, the latest last
	lastTry  bool  // no retry is left
}

// fail notes a failed try, and reports whether the task gets another.
func (t *task) fail(rank, retries int) (again bool) {
	t.deaths, t.failures = 0, t.failures+1
	t.failedAt = append(slices.DeleteFunc(t.failedAt, func(r int) bool { return r == rank }), rank)
	t.lastTry = t.failures == retries
	return t.failures <= retries
}

// drawback weighs the reasons not to run t on a worker of a rank. Each outweighs all those after it.
func (t *task) drawback(rank int, sick bool) (weight int) {
	if t.deaths > 0 && rank == 0 {
		weight += 8
	}
	if len(t.failedAt) > 0 && t.failedAt[len(t.failedAt)-1] == rank {
		weight += 4
	}
	if t.lastTry && sick {
		weight += 2
	}
	if slices.Contains(t.failedAt, rank) {
		weight++
	}
	return weight
}

// A backlog is the tasks that have come back to the dealer, the oldest first.
type backlog struct {
	unstarted, retries, suspects []task
	retryBytes                   int // of the retries' inputs
}

// put keeps t, with a copy of its input.
func (b *backlog) put(t task, input []byte) {
	t.input = slices.Clone(input)
	switch {
	case t.deaths > 0:
		b.suspects = append(b.suspects, t)
	case t.failures > 0:
		b.retries, b.retryBytes = append(b.retries, t), b.retryBytes+len(input)
	default:
		b.unstarted = append(b.unstarted, t)
	}
}

func (b *backlog) len() int { return len(b.unstarted) + len(b.retries) + len(b.suspects) }

// takeOut removes task i from a queue, in a time that grows with i.
func takeOut(queue *[]task, i int) task {
	q := *queue
	t := q[i]
	copy(q[1:], q[:i])
	q[0], *queue = task{}, q[1:]
	return t
}
