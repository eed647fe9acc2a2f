package wait

import (
	"testing"
	"time"

	"github.com/mpjgo/mpj/internal/base/topo"
)

type idleDriver struct{}

func (idleDriver) Poll(bool) bool { return false }
func (idleDriver) Park(bool)      {}
func (idleDriver) Unpark(bool)    {}

func TestTimeThatOtherGoroutinesTakeCountsAsWaited(t *testing.T) {
	const others = 2 * time.Millisecond
	var w Waiter
	w.Init(idleDriver{}, false)
	looks := 0
	w.Until(topo.Heap, nil, func() bool {
		if looks++; looks == 5 { // the first after a yield
			time.Sleep(others)
		}
		return looks >= 5
	})
	if w.Waited() < others {
		t.Errorf("waited %v", w.Waited())
	}
}
