// Package hosts describes the hosts of a job, and places ranks on them.
package hosts

import (
	"os"
	"strings"
)

// A Host is one machine of a list.
type Host struct {
	User      string // empty for ssh's default
	Name      string // in lower case, or an address without brackets
	Spelling  string // Name as first written, since ssh matches its aliases by case
	Slots     int
	Counted   bool // Slots was stated, or the host was repeated
	Instances int  // zero unless stated
	MaxSlots  int  // the most ranks that it should get; zero for no limit
	Port      int  // of its ssh server; zero for ssh's default
	HetGroup  int  // its component of a heterogeneous Slurm job

	Here bool // it is this machine, under a name that only the allocation shows to be so
}

// Target returns the host as ssh takes it. It never begins with a dash.
func (h Host) Target() string {
	if h.User != "" {
		return h.User + "@" + h.Spelling
	}
	return h.Spelling
}

// Local reports whether h is this machine and this user. It resolves no name.
func (h Host) Local() bool {
	if h.User != "" || h.Port != 0 {
		return false
	}
	if h.Here || h.Name == "localhost" || h.Name == "127.0.0.1" || h.Name == "::1" {
		return true
	}
	own := Own()
	short, _, _ := strings.Cut(own, ".")
	return strings.EqualFold(h.Name, own) || strings.EqualFold(h.Name, short)
}

// Own returns the name of this machine.
func Own() string {
	if name, err := os.Hostname(); err == nil && name != "" {
		return name
	}
	return "localhost"
}
