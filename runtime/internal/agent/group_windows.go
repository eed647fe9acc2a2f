package agent

import (
	"fmt"
	"os"
	"syscall"
	"unsafe" // the structure passed to the system outlives the call

	"golang.org/x/sys/windows"
)

// A group is a job object that holds this process, and so all that it starts.
// Windows kills its members when this process ends, however it does.
type group struct{}

func newGroup(*os.File) (*group, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	limits := new(windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION)
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	jobLimits = limits
	if _, err := windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(limits)), uint32(unsafe.Sizeof(*limits))); err != nil {
		return nil, err
	}
	return &group{}, windows.AssignProcessToJobObject(job, windows.CurrentProcess())
}

// jobLimits keeps the limits on the heap, where their address cannot change.
var jobLimits *windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION

// prepare makes attr start a process that inherits in and out, and returns the
// numbers by which it will know them.
func (*group) prepare(attr *os.ProcAttr, in, out *os.File) (string, error) {
	attr.Sys = &syscall.SysProcAttr{}
	for _, f := range []*os.File{in, out} {
		handle := syscall.Handle(f.Fd())
		if err := syscall.SetHandleInformation(handle, syscall.HANDLE_FLAG_INHERIT, syscall.HANDLE_FLAG_INHERIT); err != nil {
			return "", err
		}
		attr.Sys.AdditionalInheritedHandles = append(attr.Sys.AdditionalInheritedHandles, handle)
	}
	return fmt.Sprintf("%d,%d", in.Fd(), out.Fd()), nil
}

// signal does nothing: the console sends Ctrl-C to every process itself.
func (*group) signal(string) {}

// kill does nothing: the agent has killed its children, and theirs end with mpjrun.
func (*group) kill() {}

// SchedulerSignals is empty, since Windows is never a remote host.
var SchedulerSignals map[string]syscall.Signal

// SignalName returns a name such as SIGINT.
func SignalName(s syscall.Signal) string {
	for name, number := range Interrupts {
		if number == s {
			return name
		}
	}
	return s.String()
}

func exists(int) bool { return false }

// Guard does nothing here, so a killed process leaves the folder behind.
func Guard(string) (unguard func()) { return func() {} }
