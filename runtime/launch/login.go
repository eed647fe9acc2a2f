package launch

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/mpjgo/mpj/runtime/internal/agent"
)

const (
	// maxBanner bounds what login scripts may print before the host answers.
	maxBanner = 1 << 20
	// maxStderr is how much of the end of ssh's standard error is kept.
	maxStderr = 2 << 10
	// exitWait is how long ssh has to exit by itself.
	exitWait = 500 * time.Millisecond
)

// A login is one run of ssh or srun. Its kill, explain and end accept nil, for a host that needs none.
type login struct {
	name    string // ssh or srun
	cmd     *exec.Cmd
	in, out *os.File // ssh's standard input and output
	reader  *bufio.Reader
	exited  chan struct{}

	mu       sync.Mutex // guards the rest
	stderr   []byte
	limit    time.Duration
	timer    *time.Timer
	timedOut bool
	fatal    *regexp.Regexp // if standard error matches it, the login is killed
}

func startLogin(name string, cmd *exec.Cmd) (*login, error) {
	stdin, in, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	out, stdout, err := os.Pipe()
	if err != nil {
		in.Close()
		return nil, err
	}
	defer stdout.Close()
	l := &login{name: name, cmd: cmd, in: in, out: out, reader: bufio.NewReader(out), exited: make(chan struct{})}
	l.cmd.Stdin, l.cmd.Stdout, l.cmd.Stderr = stdin, stdout, stderrTail{l}
	l.cmd.WaitDelay = exitWait / 5 // a shared connection's master keeps standard error open
	if err := l.cmd.Start(); err != nil {
		l.conn().Close()
		return nil, err
	}
	go func() {
		_ = l.cmd.Wait() // explain reads the state
		close(l.exited)
	}()
	return l, nil
}

type stderrTail struct{ *login }

func (c stderrTail) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stderr = append(c.stderr, p...)
	c.stderr = c.stderr[max(len(c.stderr)-maxStderr, 0):]
	c.checkLocked()
	return len(p), nil
}

// killOn ends the login once its standard error matches fatal. nil undoes that.
func (l *login) killOn(fatal *regexp.Regexp) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.fatal = fatal
	l.checkLocked()
}

func (l *login) checkLocked() {
	if l.fatal != nil && l.fatal.Match(l.stderr) {
		l.fatal = nil
		time.AfterFunc(exitWait, l.kill) // what is on its way may say more
	}
}

// expectWithin kills ssh if it neither answers nor takes input for limit. Zero lifts the limit.
func (l *login) expectWithin(limit time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.timer != nil {
		l.timer.Stop()
		l.timer = nil
	}
	if limit > 0 {
		l.limit = limit
		l.timer = time.AfterFunc(limit, func() {
			l.mu.Lock()
			l.timedOut = true
			l.mu.Unlock()
			l.kill()
		})
	}
}

func (l *login) Write(p []byte) (int, error) {
	defer l.renew()
	return l.in.Write(p)
}

// renew starts expectWithin's limit again.
func (l *login) renew() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.timer != nil {
		l.timer.Reset(l.limit)
	}
}

// await skips what login scripts print, and returns the first line that has one of the prefixes.
func (l *login) await(prefixes ...string) (string, error) {
	for skipped := 0; skipped < maxBanner; {
		line, err := l.reader.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return "", errors.New("no answer")
		}
		for _, prefix := range prefixes {
			if strings.HasPrefix(string(line), prefix) {
				return strings.TrimSpace(string(line)), nil
			}
		}
		skipped += len(line)
	}
	return "", fmt.Errorf("its login scripts print more than %d bytes", maxBanner)
}

// conn returns the connection to what runs on the host.
func (l *login) conn() io.ReadWriteCloser {
	return agent.Pipes{WriteCloser: l.in, ReadCloser: struct {
		io.Reader
		io.Closer
	}{l.reader, l.out}}
}

func (l *login) kill() {
	if l != nil {
		_ = l.cmd.Process.Kill() // it may have exited
		l.conn().Close()
	}
}

func (l *login) hasExited() bool {
	select {
	case <-l.exited:
		return true
	case <-time.After(exitWait):
		return false
	}
}

// explain returns what is known of why ssh failed, to end a message with.
func (l *login) explain() string {
	if l == nil {
		return ""
	}
	exited := l.hasExited()
	l.mu.Lock()
	defer l.mu.Unlock()
	text := ""
	if l.timedOut {
		text = fmt.Sprintf(" within %v (-heartbeat sets the limit)", l.limit)
	} else if exited {
		text = fmt.Sprintf(" (%s: %v)", l.name, l.cmd.ProcessState)
	}
	return text + l.saidLocked()
}

// saidLocked returns the end of standard error, to end a message with.
func (l *login) saidLocked() string {
	if said := strings.Join(strings.Fields(string(l.stderr)), " "); said != "" {
		return ": " + said
	}
	return ""
}

// end hangs up, and sees that ssh has gone.
func (l *login) end() {
	if l == nil {
		return
	}
	l.in.Close()
	if !l.hasExited() {
		l.kill()
		<-l.exited
	}
	l.out.Close()
}
