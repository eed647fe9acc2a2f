package settings

import (
	"flag"
	"fmt"
	"os"
	"slices"
)

// A Source is how the user gives a job its settings.
type Source uint8

// The sources.
const (
	FromFlags     Source = iota // of mpjrun
	FromVariables               // under other launchers
	FromConfig                  // of mpi.Run or mpi.Join
)

// Declare adds the flags that change s.
func (s *Settings) Declare(flags *flag.FlagSet) {
	for _, r := range s.table() {
		if r.flag != "" {
			flags.Var(r.value, r.flag, r.usage)
		}
	}
}

// ReadVariables applies the named environment variables, or all of the table's if none is named.
func (s *Settings) ReadVariables(only ...string) error {
	for _, r := range s.table() {
		if text := os.Getenv(r.variable); text != "" && (only == nil || slices.Contains(only, r.variable)) {
			if err := r.Set(text); err != nil {
				return fmt.Errorf("%s=%q: %w", r.variable, text, err)
			}
		}
	}
	return nil
}

// inConfig holds the names that messages use under FromConfig.
var inConfig = map[string]string{
	"-heartbeat": "Config.Heartbeat", "-iface": "Config.Iface", "-tls": "Config.Plaintext", "MPJ_COUNT": "Count", "MPJ_INDEX": "Index",
}

// Name returns what the user calls a setting, given its flag or else its variable. It is empty if this source cannot set it.
func (s Source) Name(setting string) string {
	if s == FromConfig {
		return inConfig[setting]
	}
	for _, r := range new(Settings).table() {
		if s == FromVariables && "-"+r.flag == setting {
			return r.variable
		}
	}
	return setting
}

// Hint returns the words that tell the user which setting a limit is, if there is one.
func (s Source) Hint(setting string) string {
	if name := s.Name(setting); name != "" {
		return " (" + name + " sets the limit)"
	}
	return ""
}
