package xdev

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/mpjgo/mpj/internal/base/topo"
)

// Defaults for the fields of Job that are left zero.
const (
	DefaultEagerLimit = 128 << 10
	DefaultBudget     = 64 << 20
)

// MaxRanks is the largest number of ranks in a job.
const MaxRanks = topo.MaxRanks

// A ProcessID names one rank, or one process of ranks, among all jobs.
type ProcessID = uuid.UUID

// A Job is what one process knows of its job. The runtime fills it in, and
// nobody changes it after Open.
type Job struct {
	// ID is random, and the same in every process of the job.
	ID uuid.UUID
	// Secret is the key that peers prove to each other. It is never sent.
	Secret []byte
	// Starts places the ranks: process p runs ranks Starts[p] to Starts[p+1]-1.
	// It begins with 0 and ends with the number of ranks.
	Starts []int
	// Process is the index of this process.
	Process int
	// Founders is how many processes the job began with. Zero means all of Starts. A process past them is a
	// newcomer, whose Starts ends with those that were enlisted with it.
	Founders int
	// Growable says that newcomers may come. A device hears of them through [recovery.View.OnArrival].
	Growable bool
	// Exchange publishes this process's addresses and returns those of every
	// process, by index. Devices call it while they open, as often as they need,
	// but every process must make the same number of calls. A newcomer gets only the founders' cards and its
	// own, and must not use a founder's before that one's arrival.
	Exchange func(card []byte) ([][]byte, error)
	// HostOf, if set, names the host of a process for error messages, or returns "".
	HostOf func(process int) string
	// Warn, if set, tells the user of trouble that the job goes on in spite of. It does not block.
	Warn func(text string)

	// EagerLimit is the largest message, in bytes, whose standard send may
	// finish before it is received. A negative limit buffers nothing.
	EagerLimit int
	// Budget bounds the bytes that this process holds for messages not yet received.
	Budget int
	// HostRanks counts the job's ranks that compete for this process's CPUs, its own included.
	// Ranks spin only if there is a CPU for each. Zero means this process's ranks.
	HostRanks int
	// CPUs is how many CPUs those ranks share. Zero means those this process may use.
	CPUs int

	// NoSharedMemory makes hybdev use its network device between the processes of a host too.
	NoSharedMemory bool
	// Network says where a network device may listen.
	Network Network

	table *topo.Table // set by Open
}

// Network holds the settings of network devices. Its zero value is loopback only.
type Network struct {
	// Remote is set when the job spans several hosts.
	Remote bool
	// Interfaces limits a remote job to these interface names or CIDR prefixes.
	Interfaces []string
	// MinPort and MaxPort bound the ports to listen on. Zero means any.
	MinPort, MaxPort int
	// Plaintext turns off the encryption of what goes to other hosts.
	Plaintext bool
	// Silence is how long a path to a peer may carry nothing, probes included,
	// before the device reports the peer as lost. Zero means no limit.
	Silence time.Duration
	// Rename, if set, returns what the user calls the setting of one of mpjrun's flags.
	Rename func(flag string) string
}

// Name returns the name by which a message is to advise on a flag's setting.
func (n *Network) Name(flag string) string {
	if n.Rename == nil {
		return flag
	}
	return cmp.Or(n.Rename(flag), flag)
}

// Size returns the number of ranks that the job had when this process joined it.
func (j *Job) Size() int { return j.Starts[len(j.Starts)-1] }

// Processes is Size for processes.
func (j *Job) Processes() int { return len(j.Starts) - 1 }

// ProcessOf returns the index of the process that runs rank. The job is an open process's.
func (j *Job) ProcessOf(rank int) int { return j.table.Process(rank) }

// RankID returns the UUID of a rank. It is derived from the job's, so a rank's
// number is a short name for it and no table of ids is needed.
func (j *Job) RankID(rank int) ProcessID { return j.derive('r', rank) }

// ProcessID returns the UUID of the process with the given index.
func (j *Job) ProcessID(process int) ProcessID { return j.derive('p', process) }

func (j *Job) derive(kind byte, index int) ProcessID {
	return uuid.NewSHA1(j.ID, binary.BigEndian.AppendUint64([]byte{kind}, uint64(index)))
}

// Describe names a process, its ranks and its host, for error messages.
func (j *Job) Describe(process int) string {
	starts, where := j.Starts, ""
	if j.table != nil {
		starts, where = j.table.Starts(), j.table.HostName(process)
	}
	if where == "" && j.HostOf != nil {
		where = j.HostOf(process)
	}
	if where != "" {
		where = " on " + where
	}
	first, last := starts[process], starts[process+1]-1
	if first == last {
		return fmt.Sprintf("process %d (rank %d)%s", process, first, where)
	}
	return fmt.Sprintf("process %d (ranks %d-%d)%s", process, first, last, where)
}
