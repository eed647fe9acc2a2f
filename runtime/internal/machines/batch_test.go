package machines

import (
	"strings"
	"testing"
)

func TestLaunchNode(t *testing.T) {
	for _, c := range []struct{ listed, csm, first string }{
		{"batch3 1 a 42 b 42", "77", "a"},
		{"n710 1 n3 40", "77", "n3"},
		{"n710 1 n3 1", "77", "n3"},
		{"batch3 1 a 42 b 42", "", "a"},
		{"login1.site.example 1 a 42", "", "a"},

		{"n1 1 n2 42 n3 42", "", "n1"},
		{"n1 1 n2 42", "0", "n1"},
		{"batch1 1 batch2 42", "", "batch1"},
		{"batch1 1 a 1", "", "batch1"},
		{"batchelor 1 a 42", "", "batchelor"},
		{"batch3 2 a 42", "77", "batch3"},
		{"batch3 1", "77", "batch3"},
	} {
		env := map[string]string{"LSB_MCPU_HOSTS": c.listed, "CSM_ALLOCATION_ID": c.csm}
		if hosts, err := FromBatch(func(name string) string { return env[name] }); err != nil || hosts[0].Name != c.first {
			t.Errorf("%+v gives %q, %v", c, show(hosts), err)
		}
	}
}

func TestMarkLocal(t *testing.T) {
	for _, c := range []struct{ own, allocation, list, want string }{
		{"here", "here.a.example,b", "b,HERE.a.example", "here.a.example"},
		{"Here", "b,here.a.example", "here.a.example,here.b.example", "here.a.example"},
		{"here", "here.a.example", "me@here.a.example", ""},
		{"here", "", "here.a.example", ""},
		{"here", "here.a.example,here.b.example", "here.a.example,here.b.example", ""},
		{"here", "here.a.example,here.b.example", "here.b.example", ""},
		{"here", "here,here.b.example", "here.b.example", ""},
		{"here.a.example", "here.b.example", "here.b.example", ""},
		{"10", "10.0.0.1", "10.0.0.1", ""},
	} {
		allocation, _ := ParseList(c.allocation) // nil if it is empty
		list, err := ParseList(c.list)
		MarkLocal(list, allocation, c.own)
		var local []string
		for _, h := range list {
			if h.Local() {
				local = append(local, h.Name)
			}
		}
		if err != nil || strings.Join(local, ",") != c.want {
			t.Errorf("%+v: %q are local, %v", c, local, err)
		}
	}
}
