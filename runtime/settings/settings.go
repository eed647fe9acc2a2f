// Package settings holds the user's choices for a job, and the table of the flags and environment variables that set them.
// A new setting is a field here and a row in table.go. It then reaches every process, whatever started that.
package settings

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"reflect"
	"time"

	"github.com/mpjgo/mpj/runtime/internal/device"
)

// Defaults that no zero value stands for.
const (
	DefaultHeartbeat = 15 * time.Second
	// DefaultJoinTimeout allows for processes that a scheduler has yet to start.
	DefaultJoinTimeout = 5 * time.Minute
)

// Settings are all the choices. The reference in the manual describes them.
type Settings struct {
	Job
	Launch
}

// Job holds the settings that a process acts on.
type Job struct {
	Source Source

	NP, Instances int // zero for the default; without mpjrun, NP counts this process's ranks
	device.Choice
	EagerLimit, Budget int // as in xdev.Job

	Reproducible, Check, NoSharedMemory, Survive, TagOutput bool

	Iface, Ports string
	Plaintext    bool // -tls=false
	MustEncrypt  bool // -tls was given, so a device that cannot encrypt is refused

	Heartbeat   time.Duration // the silence that means death; zero waits for ever
	Grace       time.Duration // zero for the defaults
	JoinTimeout time.Duration // likewise

	// Only an mpi.Config sets these, and for its own process.
	Name           string       `json:"-"`
	Logger         *slog.Logger `json:"-"` // nil for standard error
	Stdout, Stderr io.Writer    `json:"-"` // nil for the process's
}

// Launch holds the settings that only mpjrun acts on.
type Launch struct {
	Command         []string // the program and its arguments
	Library, Mpirun string   // for nativedev

	MachinesFile, Hosts string
	SSH, Launcher       string
	RanksPerHost        int // zero for the hosts' own slots
	Oversubscribe       bool
	IgnoreAllocation    bool // run here, though a scheduler offers hosts
	Parallel            int

	Dir, Bind  string
	Env, Files []string

	Race                      bool
	Trace, Report, CPUProfile string
	Status                    string // the address to serve it at, with a host; empty for none
	TraceLimit                int    // zero for the default

	Restarts, Respawn        int
	Timeout                  time.Duration // zero for none
	DryRun, Verbose, Version bool
}

// Defaults returns the settings that nothing has changed.
func Defaults() Settings {
	return Settings{Job{Heartbeat: DefaultHeartbeat}, Launch{Parallel: 32}}
}

// Of returns the settings of an mpi.Config, whose fields all have namesakes in Job.
func Of[Config any](config Config) (j Job) {
	for field, value := range reflect.ValueOf(config).Fields() {
		reflect.ValueOf(&j).Elem().FieldByName(field.Name).Set(value)
	}
	j.Source = FromConfig
	return j
}

// Complete fills in the device's defaults, and checks that the settings go together.
func (j *Job) Complete() (err error) {
	if j.Choice, err = device.Choose(j.Device, j.Net, j.Instances); err != nil {
		return err
	}
	if j.Budget < 0 {
		return fmt.Errorf("a budget of %d bytes: it must be positive, or zero for the default", j.Budget)
	}
	if _, err := parseInterfaces(j.Iface); err != nil {
		return fmt.Errorf("%s: %w", j.Source.Name("-iface"), err)
	}
	if j.Survive && j.IsNative() {
		return errors.New("nativedev cannot survive a death, since its MPI library ends the job when a process dies: use another device, or drop -survive and MPJ_SURVIVE")
	}
	return nil
}
