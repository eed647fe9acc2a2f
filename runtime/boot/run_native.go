//go:build cgo && (openmpi || mpich || mpiabi)

package boot

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/mpjgo/mpj/internal/observe/stall"
	"github.com/mpjgo/mpj/internal/transport/libmpi"
	"github.com/mpjgo/mpj/runtime/internal/control"
)

// runNative is Run for the module's own tests, whose binary the library's
// launcher has started several times. Every process makes the same calls; the
// first ones run the job, and all return its outcome.
func runNative(ctx context.Context, setup control.Setup, body func(*Rank) error) error {
	world := libmpi.Started()
	if world == nil || !world.Tested {
		return errors.New("nativedev needs processes that its library's launcher started, and Run starts none: use Main with mpjrun -dev nativedev")
	}
	p := part{Job: setup.Job, index: world.Rank, count: len(setup.Starts) - 1}
	if p.count > world.Size {
		return fmt.Errorf("the job has %d processes, and the launcher started %d", p.count, world.Size)
	}
	if p.index < p.count {
		p.NP = setup.Starts[p.index+1] - setup.Starts[p.index]
	}
	m, leave, err := p.meetNative(world)
	if err != nil {
		return err
	}
	var failure control.Failure
	if m != nil {
		if m.setup != nil {
			m.endsDeadlock = stall.IsFatal(ctx)
			defer context.AfterFunc(ctx, func() { m.report(stoppedBy(ctx)) })()
			if process := m.run(body); process != nil {
				err = process.Close()
			}
		}
		leave(m.failure)
		failure = *cmp.Or(m.failure, &failure)
	}
	texts, gatherErr := world.Allgather([]byte(failure.Text))
	if gatherErr == nil && len(texts[0]) > 0 {
		return cmp.Or(failure.Err, errors.New(string(texts[0])))
	}
	return cmp.Or(err, gatherErr)
}
