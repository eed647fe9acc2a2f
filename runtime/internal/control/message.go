// Package control is the protocol that starts and ends a job: its messages,
// their framing, and the coordinator that answers them. Processes, agents and
// launchers all speak it. protocol_doc.go describes the wire format.
package control

import (
	"crypto/rand"

	"github.com/google/uuid"

	"github.com/mpjgo/mpj/internal/observe/trace"
	"github.com/mpjgo/mpj/internal/transport/netaddr"
	"github.com/mpjgo/mpj/runtime/settings"
)

// A Kind says what a message means and which of its fields are set.
type Kind uint8

// The numbers are part of the wire format: add kinds at the end of their group.
// An agent relays the kinds that it has no use for, in both directions.
const (
	Beat Kind = 1 // the sender is alive

	// From a process.
	Join     Kind = 16 // Member: the process has reached Main
	Card     Kind = 17 // Data: its addresses
	Done     Kind = 18 // all its ranks have returned. Failure, if the job must fail once all have
	Failed   Kind = 19 // Failure
	Suspect  Kind = 20 // Failure: it cannot reach the process that this would declare dead
	Ask      Kind = 21 // Data: a Question, for the coordinator to pass on
	Ready    Kind = 22 // under -survive, or from a newcomer: its device is open. Data: its host's name
	Recover  Kind = 23 // Data: a recovery.Request
	Calm     Kind = 24 // Data: a stall.Pulse that has stood still
	Snapshot Kind = 25 // Data: a stall.Snapshot, in answer to a Survey

	// To every process.
	Welcome  Kind = 32 // Setup
	Table    Kind = 33 // Data: every card, as JoinCards packs them
	Release  Kind = 34 // every rank of the job has returned nil
	End      Kind = 35 // Failure: the job is over
	Asked    Kind = 36 // Data: a Question, for Process alone
	Begin    Kind = 37 // every process is Ready, so ranks may run and die
	Recovery Kind = 38 // Data: a recovery.Event. Failure too, if that declares processes dead
	Survey   Kind = 40 // Data: a stall.Question

	// To newcomers, which ignore Table and Begin.
	Roll    Kind = 41 // Data: the founders' cards, as in a Table. For Process alone
	CatchUp Kind = 42 // Data: a recovery.Event, in place of all before it. For those from Process on that it introduces

	// Between one process and the launcher, under -trace and -report.
	Records  Kind = 64 // Data: a trace.Batch
	Recorded Kind = 65 // Data: the reply to it, for Process alone

	// Between launcher and agent.
	Start  Kind = 48 // Setup and Launch
	Need   Kind = 49 // Files: those that the host lacks
	Signal Kind = 50 // Data: the name of a signal to send to the processes, or of one that the agent got
	Notice Kind = 51 // Data: a line for the user. A process may send it too
	Output Kind = 52 // Data: bytes that a process wrote; none when it will write no more
	Bye    Kind = 53 // every process of the host has exited
)

// A Message is one frame of the protocol.
type Message struct {
	Kind    Kind   `json:"-"`
	Process int    `json:"-"` // the process that it comes from
	Data    []byte `json:"-"`

	Member  *Member  `json:"member,omitempty"`
	Setup   *Setup   `json:"setup,omitempty"`
	Launch  *Launch  `json:"launch,omitempty"`
	Failure *Failure `json:"failure,omitempty"`
	Files   []int    `json:"files,omitempty"`
}

// Member is how a process introduces itself. An agent needs only PID.
type Member struct {
	PID       int               `json:"pid"`
	Host      string            `json:"host,omitempty"`
	Machine   netaddr.MachineID `json:"machine,omitzero"`
	Pool      string            `json:"pool,omitempty"` // equal in processes that share CPUs
	Ranks     int               `json:"ranks,omitempty"`
	Processes int               `json:"processes,omitempty"`
}

// Setup is all that a process needs in order to open its device.
type Setup struct {
	settings.Job
	Growable  bool            `json:"growable,omitempty"` // these two are as in xdev.Job
	Founders  int             `json:"founders,omitempty"`
	Remote    bool            `json:"remote,omitempty"`    // the job has several hosts
	Recording *trace.Settings `json:"recording,omitempty"` // nil unless the processes record
	ID        uuid.UUID       `json:"id"`
	Secret    []byte          `json:"secret,omitempty"`
	Starts    []int           `json:"starts"`
	Process   int             `json:"process"`
	Host      string          `json:"host"`
	Hosts     map[int]string  `json:"hosts,omitempty"` // of a job on several, each under its first process
	HostRanks int             `json:"hostRanks,omitempty"`
	CPUs      int             `json:"cpus,omitempty"`
}

// NewSetup returns the setup of a new job, with a random id and secret.
func NewSetup(job settings.Job, starts []int) Setup {
	secret := make([]byte, 32)
	rand.Read(secret)
	return Setup{Job: job, ID: uuid.New(), Secret: secret, Starts: starts, Founders: len(starts) - 1}
}

// Describe names count processes from first on, with their ranks and host.
func Describe(starts []int, first, count int, host string) string {
	return span("process", "processes", first, first+count-1) +
		" (" + span("rank", "ranks", starts[first], starts[first+count]-1) + ") on " + host
}

// Describe names the process that s is for.
func (s *Setup) Describe() string { return Describe(s.Starts, s.Process, 1, s.Host) }

// IsNewcomer reports whether the process joins a job that runs already.
func (s *Setup) IsNewcomer() bool { return s.Founders > 0 && s.Process >= s.Founders }

// HostOf names the host of this process or a founder, or nothing if the job has only one.
func (s *Setup) HostOf(process int) string {
	if process == s.Process && s.IsNewcomer() && s.Hosts != nil {
		return s.Host
	} else if process >= s.Founders {
		return ""
	}
	for process > 0 && s.Hosts[process] == "" {
		process--
	}
	return s.Hosts[process]
}

// Launch tells an agent what to run: Count processes, from Setup.Process on.
// Users' text is held as bytes, since JSON would rewrite what is not UTF-8.
type Launch struct {
	Count int `json:"count"`
	// Path is the program, if the host has it. Otherwise it is Files[0].
	Path []byte   `json:"path,omitempty"`
	Args [][]byte `json:"args"`
	Env  [][]byte `json:"env,omitempty"`
	// Dir is the working directory. It need not exist unless NeedDir is set.
	Dir     []byte `json:"dir,omitempty"`
	NeedDir bool   `json:"needDir,omitempty"`
	Bind    string `json:"bind,omitempty"`
	Files   []File `json:"files,omitempty"`
}

// A File is one that the launcher offers to a host.
type File struct {
	Name       []byte `json:"name"` // relative, with slashes
	Size       int64  `json:"size"`
	Hash       string `json:"hash"` // SHA-256, in hexadecimal
	Executable bool   `json:"executable,omitempty"`
}

// What an agent and its processes agree on besides messages.
const (
	// EnvPipes holds the two descriptors, read and write, that lead to the agent.
	EnvPipes = "MPJ_CONTROL"
	// RankMark precedes the tag of a line that a rank has tagged itself.
	RankMark = "\x00\x1e"
)
