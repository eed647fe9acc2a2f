//go:build !linux

package launch

import (
	"os"
)

// sharesTerminal reports whether a child gets Ctrl-C itself.
func sharesTerminal() bool { return isTerminal(os.Stdin) }
