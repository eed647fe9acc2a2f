package coll

import (
	"testing"

	"github.com/mpjgo/mpj/internal/base/raw"
)

func TestCallIsLearntAgainOnceTheCacheHasDroppedIt(t *testing.T) {
	err := placed(true, false, 2).run(func(c *Comm) error {
		args, blockArgs, _ := testCase{Kind: Allgatherv, Varying: true, Count: 2}.arguments(c)
		key := &Key{Form: FormOf(Allgatherv, 0, 0).Variant(1), Type: args.Type, Send: raw.SpanOf(args.Send.Data), Recv: raw.SpanOf(args.Recv.Data)}
		for round := range 2 {
			c.schedules = cache{}
			c.Learn(key, true, args, blockArgs)
			c.Learn(key, true, args, blockArgs)
			if s := c.schedules[Allgatherv]; s == nil || s.lists == nil {
				t.Errorf("round %d: no schedule is fixed", round)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
