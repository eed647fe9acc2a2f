package launch

import (
	"strings"
	"testing"

	"github.com/mpjgo/mpj/runtime/internal/device"
	"github.com/mpjgo/mpj/runtime/internal/hosts"
	"github.com/mpjgo/mpj/runtime/internal/machines"
	"github.com/mpjgo/mpj/runtime/settings"
)

func TestPlacingWithoutLostHosts(t *testing.T) {
	dev, err := device.Choose("", "", 0)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		hosts, lostInTurn, want string
		oversubscribe           bool
	}{
		{"a:2,b:2,c:2", "a", "b c", false},
		{"a:2,b:2,c:2,d:2", "a b", "c d", false},
		{"a:2,b:2,c:2", "a b", "a c", false}, // a may be back
		{"a:2,b:2", "a", "a b", false},
		{"a:2,b:2", "a", "b", true},
		{"a,b", "b", "a", false}, // hosts without a count take any number
		{"a", "a", "a", true},
	} {
		list, err := machines.ParseList(c.hosts)
		s, plan := &series{hosts: list, np: 4, device: dev}, new(hosts.Plan)
		for lost := range strings.FieldsSeq(c.lostInTurn) {
			if err == nil {
				plan, err = s.placeWithout([]string{lost}, &config{Settings: settings.Settings{Launch: settings.Launch{Oversubscribe: c.oversubscribe}}})
			}
		}
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, n := range plan.Nodes {
			got = append(got, n.Name)
		}
		if strings.Join(got, " ") != c.want || plan.Starts[len(plan.Starts)-1] != 4 {
			t.Errorf("%+v: the ranks %v are on %q", c, plan.Starts, got)
		}
	}
}
