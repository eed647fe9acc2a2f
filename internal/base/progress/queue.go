package progress

// A queue holds tasks, oldest first, and reuses its memory.
type queue struct {
	tasks []Task
	head  int
}

func (q *queue) len() int { return len(q.tasks) - q.head }

func (q *queue) push(t Task) {
	if len(q.tasks) == cap(q.tasks) && q.head >= q.len() {
		n := copy(q.tasks, q.tasks[q.head:])
		clear(q.tasks[n:])
		q.tasks, q.head = q.tasks[:n], 0
	}
	q.tasks = append(q.tasks, t)
}

// pop returns nil if the queue is empty.
func (q *queue) pop() Task {
	if q.len() == 0 {
		return nil
	}
	t := q.tasks[q.head]
	q.tasks[q.head] = nil
	q.head++
	return t
}
