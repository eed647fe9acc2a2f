package agent

import (
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/mpjgo/mpj/runtime/internal/control"
	"github.com/mpjgo/mpj/runtime/internal/hosts"
)

// EnvCache makes a program an agent if it is set. It holds the folder of shipped programs.
const EnvCache = "MPJ_AGENT"

// Greeting begins an agent's first line, and its hosts.Pool ends it. A binary that contains it can be an agent.
// Its number changes with the link's protocol, so that a program of another release gets mpjrun as its agent.
const Greeting = "MPJ-AGENT 3 speaks protocol " + string(rune('0'+control.Version)) + " in pool "

// TakeOver turns the process into an agent,
// if the launcher started it as one. Then it never returns. It is called during
// initialization, before the program can look at its arguments.
func TakeOver() {
	cache := os.Getenv(EnvCache)
	if cache == "" {
		return
	}
	os.Unsetenv(EnvCache)
	// Catching SIGINT and SIGHUP undoes the launcher's ignoring of them, which children
	// would inherit. Catching SIGPIPE leaves time to clean up when the link breaks.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGHUP, syscall.SIGPIPE)
	signals := make(chan os.Signal, 8)
	for _, s := range SchedulerSignals {
		signal.Notify(signals, s)
	}
	conn, err := connect()
	if err == nil {
		err = Serve(conn, cache, nil, signals)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "mpj agent:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

// connect returns the connection to the launcher.
func connect() (io.ReadWriteCloser, error) {
	if node := os.Getenv(EnvNode); node != "" {
		os.Unsetenv(EnvNode)
		return callBack(node)
	}
	// Closing os.Stdin would not end a read of it, but closing this pipe does.
	r, w := io.Pipe()
	go func() {
		_, err := io.Copy(w, os.Stdin)
		w.CloseWithError(err)
	}()
	key := os.Getenv(EnvKey)
	if os.Unsetenv(EnvKey); key != "" {
		return greetEncrypted(Pipes{r, os.Stdout}, key)
	}
	os.Stdout.WriteString("\n" + Greeting + hosts.Pool() + "\n")
	return Pipes{r, os.Stdout}, nil
}
