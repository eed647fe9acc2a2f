package machines

import (
	"regexp"
	"slices"
)

// launchNodeName matches the names that sites give to nodes that only run job scripts.
var launchNodeName = regexp.MustCompile(`^(batch|login|launch)[-_0-9]*(\.|$)`)

// WithoutLaunchNode returns hosts without the first, if they are LSF's allocation and that is its launch node:
// a machine that runs the scripts of many jobs, and none of their ranks. A user's own choice of hosts stays whole.
func WithoutLaunchNode(hosts []Host, getenv func(string) string) []Host {
	if getenv("LSB_MCPU_HOSTS")+getenv("LSB_DJOB_HOSTFILE") == "" || !beginsWithLaunchNode(hosts, getenv) {
		return hosts
	}
	listed, _ := listedByBatch(getenv) // FromBatch reports the error
	if !slices.EqualFunc(hosts, listed, func(a, b Host) bool { return a.Name == b.Name && a.Slots == b.Slots }) {
		return hosts
	}
	return hosts[1:]
}

// beginsWithLaunchNode looks for a first host with one slot. An ordinary allocation may have that too, so it needs
// a second sign. One is IBM's Cluster System Management, whose jobs begin on a launch node. The other is
// a name such as batch3, where the other hosts have more slots and other names.
func beginsWithLaunchNode(hosts []Host, getenv func(string) string) bool {
	if len(hosts) < 2 || hosts[0].Slots != 1 {
		return false
	}
	if id := getenv("CSM_ALLOCATION_ID"); id != "" && id != "0" {
		return true
	}
	return launchNodeName.MatchString(hosts[0].Name) &&
		!slices.ContainsFunc(hosts[1:], func(h Host) bool { return h.Slots == 1 || launchNodeName.MatchString(h.Name) })
}
