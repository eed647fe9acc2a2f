package main

import (
	"strings"
	"testing"
)

func TestDebuggingAcrossHosts(t *testing.T) {
	c := newCluster(t, 2)
	hasten(t)
	const hosts = " -host node0,node1"

	stuck := c.launch(t, "-check -np 5"+hosts, app, "all receive").ends(1, "(?s)mpjrun: deadlock.*")
	wantReport(t, stuck.stderr.String(), "deadlock_test.go", diagnoses["all receive"]...)

	wrong := c.launch(t, "-check -np 3"+hosts, app, "operation", "wrong").ends(1, "(?s)mpjrun: .*")
	wantReport(t, wrong.stderr.String(), "mistakes_test.go", mistakes["operation"].says...)

	flags, trace, report := outputs(t)
	c.launch(t, strings.Join(flags, " ")+" -np 3"+hosts, app, "mpi", "mix").ends(0, "")
	readTrace(t, trace).checkArrows(t, 3*mixArrows)
	mentions(t, report, "3 ranks in 2 processes on 2 hosts")
}
