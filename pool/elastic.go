package pool

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/mpi"
)

// Under Elastic, rank 0 admits newcomers by itself, so that no busy worker has to take part. Each Grow gives it an
// annex: a communicator of rank 0 and some newcomers, which is their world. They make their calls on that as any
// rank does, and a goroutine at rank 0 relays their reports to the dealer. An annex serves all later calls too.
//
// A newcomer runs the program from its start. So elastic calls are numbered, and it skips those before its admission:
// their functions for the work may compute something else.

// replacementTime is how long after a death rank 0's process leaves the tasks to a replacement that may still come.
const replacementTime = 10 * time.Second

// A career is what a rank keeps from one elastic call to the next.
type career struct {
	calls   int
	dealing bool
	annexes []*mpi.Comm
}

var (
	careerKey = new(mpi.Keyval[*career]) // on Self
	careers   sync.Mutex                 // guards the making of each, and its calls and dealing
)

// careerOf needs the lock of careers.
func careerOf(c *mpi.Comm) (*career, error) {
	if r, ok := mpi.GetAttr(c.Self(), careerKey); ok {
		return r, nil
	}
	r := new(career)
	return r, mpi.SetAttr(c.Self(), careerKey, r)
}

// skips reports whether c is the world of a newcomer that a pool has admitted, and this call is one that runs without it.
func skips(c *mpi.Comm, elastic bool) (bool, error) {
	first := (*core.Comm)(c).Errand()
	if first == 0 || !elastic {
		return first != 0, nil
	}
	careers.Lock()
	defer careers.Unlock()
	r, err := careerOf(c)
	r.calls++
	return r.calls < first, err
}

// A recruiter is the dealer's state for Elastic.
type recruiter struct {
	career         *career
	news           chan func() // what the goroutines below want done on the dealer's
	stopRecruiting context.CancelFunc
}

// startRecruiting brings in the newcomers of earlier calls, and admits more until the call stops. endRecruiting follows if it succeeds.
func (d *dealer) startRecruiting() error {
	careers.Lock()
	defer careers.Unlock()
	r, err := careerOf(d.comm)
	if err != nil {
		return err
	}
	if r.dealing {
		return fmt.Errorf("%w: this rank deals for another elastic call; make them one after another", mpi.ErrArg)
	}
	r.calls, r.dealing = r.calls+1, true
	ctx, cancel := context.WithCancel(d.crew.broken)
	d.recruiter = recruiter{r, make(chan func()), cancel}
	for _, annex := range r.annexes {
		d.attach(annex)
	}
	d.recruiting = true
	d.present++
	go d.recruit(ctx, r.calls)
	return nil
}

func (d *dealer) endRecruiting() {
	careers.Lock()
	defer careers.Unlock()
	d.career.dealing = false
}

// tell has the dealer run f, unless it has broken up.
func (d *dealer) tell(f func()) {
	select {
	case d.news <- f:
	case <-d.crew.broken.Done():
	}
}

// recruit admits newcomers until ctx ends or no more can come. If it is the job that has failed, the dealer's receive says so.
func (d *dealer) recruit(ctx context.Context, call int) {
	defer d.tell(func() {
		d.present--
		d.recruiting = false
		d.chooseOpenRanks()
	})
	alone, err := (*core.Comm)(d.comm.Self()).Shrink()
	if err != nil {
		return
	}
	defer func() { _ = alone.Free() }()
	for ctx.Err() == nil {
		grown, err := alone.WithContext(ctx).GrowFor(call, 2)
		if err != nil {
			return
		}
		annex := (*mpi.Comm)(grown).WithContext(context.Background())
		_ = annex.Revoke() // the pool only shrinks it. A newcomer's other calls would wait for rank 0 for ever, and now fail
		d.tell(func() {
			d.career.annexes = append(d.career.annexes, annex)
			d.attach(annex)
		})
	}
}

// attach adds an annex's newcomers to the call. They get no message until they have made it too.
func (d *dealer) attach(annex *mpi.Comm) {
	ranks := d.add(annex, 1)
	d.chooseOpenRanks()
	d.present++
	go func() {
		defer d.tell(func() { d.present-- })
		if err := d.serve(annex, ranks); err != nil {
			d.tell(func() {
				d.stop(err)
				d.takeBackFrom(ranks)
			})
		}
	}()
}

// serve is rank 0's part in the newcomers' call. ranks are those of the annex after 0.
func (d *dealer) serve(annex *mpi.Comm, ranks []*rankState) error {
	c, err := privateCopy(annex) // it waits until each has made the call, died or returned
	if err != nil {
		return err
	}
	members := map[int]*rankState{}
	for i, inAnnex := range ranksIn(c.Group(), annex)[1:] {
		members[i+1] = ranks[inAnnex-1]
	}
	bound, seated := c.WithContext(d.crew.broken), maps.Clone(members)
	d.tell(func() {
		for address, rank := range seated {
			if rank.comm, rank.address = bound, address; d.stopping {
				d.sendVerdict(rank)
			}
		}
		d.takeBackFrom(slices.DeleteFunc(slices.Clone(ranks), func(rank *rankState) bool { return rank.comm != nil }))
		if len(seated) == 0 {
			d.career.annexes = slices.DeleteFunc(d.career.annexes, func(other *mpi.Comm) bool { return other == annex })
			_ = annex.Free() // nobody is left in it
		}
	})
	if err = d.relay(bound, members); err != nil {
		_ = c.Revoke() // so that they do not wait for a verdict
	}
	return errors.Join(leaveTogether(c, err), c.Free())
}

// relay passes on the reports and deaths of members, which are by their ranks in c, until none is left.
func (d *dealer) relay(c *mpi.Comm, members map[int]*rankState) error {
	for len(members) > 0 {
		incoming := mpi.IrecvValue[report](c, mpi.AnySource, tagReport)
		<-incoming.Request().Done()
		switch r, status, err := incoming.Wait(); {
		case err == nil:
			if rank := members[status.Source]; rank != nil {
				d.tell(func() { d.take(r, rank) })
			}
			if r.Farewell {
				delete(members, status.Source)
			}
		case errors.Is(err, mpi.ErrProcFailed) && d.crew.broken.Err() == nil:
			var dead []*rankState
			for _, address := range ranksIn(c.AckFailed(), c) {
				if address == 0 {
					return err
				}
				if rank := members[address]; rank != nil {
					dead = append(dead, rank)
					delete(members, address)
				}
			}
			d.tell(func() { d.takeBackFrom(dead) })
		default:
			return err
		}
	}
	return nil
}
