package boot

import (
	"fmt"
	"os"

	"github.com/mpjgo/mpj/runtime/internal/control"
)

// joinAgent joins mpjrun's job, through the pipes that its agent left open.
func joinAgent() (*member, leaver, error) {
	var in, out uintptr
	pipes := os.Getenv(control.EnvPipes)
	if _, err := fmt.Sscanf(pipes, "%d,%d", &in, &out); err != nil {
		return nil, nil, fmt.Errorf("%s=%q was not set by mpjrun: unset it", control.EnvPipes, pipes)
	}
	r, w := inherit(in), inherit(out)
	for _, f := range []*os.File{r, w} {
		if info, err := f.Stat(); err != nil || info.Mode()&os.ModeNamedPipe == 0 {
			return nil, nil, fmt.Errorf("cannot reach mpjrun: a wrapper must leave descriptors %s open for the program", pipes)
		}
	}
	if err := control.Write(w, control.Message{Kind: control.Join, Member: &control.Member{PID: os.Getpid()}}); err != nil {
		return nil, nil, fmt.Errorf("mpjrun has gone: %w", err)
	}
	conn := control.NewConn(r, w)
	welcome, err := conn.Receive()
	if err != nil {
		return nil, nil, fmt.Errorf("cannot join mpjrun's job: %w", err)
	}
	if welcome.Kind != control.Welcome {
		return nil, nil, fmt.Errorf("cannot join mpjrun's job: another program has joined as this process; start one per process")
	}
	m := newMember(welcome.Setup, conn.Post)
	go func() {
		err := m.listen(conn)
		m.finish(control.Failf(control.Lost, 1, "mpjrun has gone: %w", err))
	}()
	// The agent's death closes the pipe, so its silence means nothing: mpjrun may be suspended.
	go conn.Watch(m.setup.Heartbeat, m.over, func() bool { return true }) //nolint:errcheck // it cannot fail
	return m, func(*control.Failure) {}, nil
}
