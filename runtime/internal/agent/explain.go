package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"
)

// explainStart adds a cause to the errors of exec that mislead: the kernel also
// says "no such file" of a program whose interpreter or loader is missing.
func explainStart(program string, err error) error {
	f, openErr := os.Open(program)
	if openErr != nil {
		return err
	}
	defer f.Close()
	head := make([]byte, 256)
	n, _ := f.Read(head) // an empty file is no program either
	line, _, _ := strings.Cut(string(head[:n]), "\n")
	interpreter, script := strings.CutPrefix(line, "#!")
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case errors.Is(err, syscall.ENOEXEC):
		return fmt.Errorf("%w: it is built for another platform, or is a script that does not begin with a #! line", err)
	case missing && script && strings.HasSuffix(line, "\r"):
		return fmt.Errorf("%w: the script has Windows line ends: save it with LF", err)
	case missing && script:
		return fmt.Errorf("%w: the script needs %q", err, interpreter)
	case missing:
		return fmt.Errorf("%w: the C library that it links to is missing: build it with CGO_ENABLED=0", err)
	}
	return err
}
