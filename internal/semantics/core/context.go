package core

import "context"

// Context returns a context that ends when the job fails, or when the rank's or c's own context does.
func (c *Comm) Context() context.Context {
	if !c.exists() {
		return context.Background()
	}
	job := c.owner.jobContext()
	if c.ctx == nil {
		return job
	}
	if known := c.merged.Load(); known != nil {
		return *known
	}
	both, cancel := context.WithCancelCause(c.ctx)
	stop := context.AfterFunc(job, func() { cancel(context.Cause(job)) })
	context.AfterFunc(both, func() { stop() })
	c.merged.Store(&both)
	return both
}

// jobContext is made on first need, since it takes a goroutine.
func (r *Rank) jobContext() context.Context {
	r.contextOnce.Do(func() {
		ctx, cancel := context.WithCancelCause(r.Parent)
		r.context = ctx
		go func() {
			process := r.Endpoint.Process()
			<-process.Failed()
			cancel(process.Err())
		}()
	})
	return r.context
}
