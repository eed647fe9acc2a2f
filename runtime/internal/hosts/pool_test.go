package hosts

import "testing"

func TestPool(t *testing.T) {
	for name, c := range map[string]struct {
		a, b  string
		equal bool
	}{
		"two names for one kernel": {pool("a", "k", "0-7", ""), pool("b", "k", "0-7", ""), true},
		"one name for two kernels": {pool("a", "k", "0-7", ""), pool("a", "l", "0-7", ""), false},
		"pinned apart":             {pool("a", "k", "0-3", ""), pool("a", "k", "4-7", ""), false},
		"containers with quotas":   {pool("a", "k", "0-7", "/"), pool("b", "k", "0-7", "/"), false},
		"one quota":                {pool("a", "k", "0-7", "/"), pool("a", "k", "0-7", "/"), true},
		"no boot id":               {pool("a", "", "", ""), pool("b", "", "", ""), false},
	} {
		if (c.a == c.b) != c.equal {
			t.Errorf("%s: the pools are %s and %s", name, c.a, c.b)
		}
	}
}
