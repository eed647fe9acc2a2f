package boot

import "os"

// exit ends the process.
func exit(status int) { os.Exit(status) }
