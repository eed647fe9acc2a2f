package launch

import (
	"os"

	"github.com/mpjgo/mpj/runtime/internal/agent"
)

// exactReads is how many reads of a file or pipe wait for rank 0's process to
// ask. Each costs a round trip, so after these the rest is sent ahead.
const exactReads = 256

// forwardInput passes in to rank 0's process. It reads only what the process asks
// for, since the rest may be meant for the shell or the next command of a script.
func forwardInput(link *agent.Link, in *os.File, kept *replay, start int) {
	terminal := isTerminal(in)
	info, err := in.Stat()
	device := err != nil || !terminal && info.Mode()&os.ModeCharDevice != 0 // such as /dev/null, which loses nothing
	buf := make([]byte, agent.MaxInput)
	for reads := 0; ; reads++ {
		size := len(buf)
		if terminal || !device && reads < exactReads {
			if !awaitInput(in) {
				return
			}
			if size, err = link.AwaitReader(); err != nil {
				return
			}
			if !awaitInput(in) { // we may have left the foreground meanwhile
				return
			}
		} else if kept.spools() && !awaitInput(in) { // a read that blocked would hold up a restart
			return
		}
		n, err := kept.read(start, in, buf[:size])
		// Scanln and the shell's read take a byte at a time, up to the end of a line.
		for more := n; size == 1 && more == 1 && buf[n-1] != '\n' && n < len(buf) && hasInput(in); n += more {
			more, err = kept.read(start, in, buf[n:n+1])
		}
		if link.SendInput(buf[:n]) != nil || err != nil {
			return
		}
	}
}
