package stall

import (
	"context"

	"github.com/mpjgo/mpj/internal/semantics/core"
)

// Observer returns what tells m of a rank's contexts. It sees no calls, so it costs them nothing.
func (m *Monitor) Observer() core.Observer { return observer{m} }

type observer struct{ monitor *Monitor }

func (o observer) Bound(ctx context.Context) { o.monitor.Expect(ctx) }
func (observer) Returned() error             { return nil }
