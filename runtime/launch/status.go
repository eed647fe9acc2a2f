package launch

import (
	"fmt"
	"os"

	"github.com/mpjgo/mpj/internal/observe/status"
)

// A StatusServer serves what look returns at an address, for as long as the process runs. The caller
// of Run supplies it, so that the tests which link this package through mpitest do not link net/http.
type StatusServer func(address string, look func() *status.Job) (url string, loopback bool, err error)

// serveStatus does what -status asks. One server lasts through all restarts.
func (c *config) serveStatus() error {
	if c.Status == "" {
		return nil
	}
	c.watcher = status.NewWatcher(c.Command, c.Device)
	url, loopback, err := c.serve(c.Status, c.watcher.Look)
	if err != nil {
		return fmt.Errorf("-status: %w: give another address, or 0 for any free port on loopback", err)
	}
	if !loopback {
		warnf("-status is not encrypted, so whoever can read the network can read its token: a bare port and ssh -L avoid that")
	}
	fmt.Fprintln(os.Stderr, "mpjrun: status at", url)
	return nil
}
