package pool_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpi/mpitest"
	"github.com/mpjgo/mpj/pool"
)

type codeError struct{ code int }

func (e *codeError) Error() string { return fmt.Sprint("code ", e.code) }

func TestANilPointerAsAnErrorFailsOnlyItsTask(t *testing.T) {
	errs := map[int]error{10: (*codeError)(nil), 20: fmt.Errorf("opening: %w", (*fs.PathError)(nil)), 30: errors.Join((*codeError)(nil))}
	onEveryConfig(t, func(c *mpi.Comm) error {
		return failsOnly(c, numbers(100), func(_ context.Context, n int) (int, error) { return n, errs[n] },
			map[int]string{10: "nil *pool_test.codeError", 20: "opening: <nil>", 30: "nil pointer dereference"})
	})
}

func TestDoneReturnsANilPointer(t *testing.T) {
	mpitest.Run(t, 2, func(c *mpi.Comm) error {
		err := pool.Each(c, slices.Values(numbers(9)), double, func(int, int, error) error { return (*codeError)(nil) })
		if !strings.Contains(fmt.Sprint(err), "nil *pool_test.codeError") {
			return fmt.Errorf("got %q", fmt.Sprint(err))
		}
		return nil
	})
}

func TestStandardErrorsAreFound(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	mpitest.Run(t, 2, func(c *mpi.Comm) error {
		_, err := pool.Map(c, []string{missing}, func(_ context.Context, name string) ([]byte, error) { return os.ReadFile(name) })
		if errors.Is(err, fs.ErrPermission) {
			return fmt.Errorf("%w is taken for a lack of permission", err)
		}
		return wantError(err, fs.ErrNotExist, missing)
	})
}

func TestAFailedTaskKeepsItsResult(t *testing.T) {
	mpitest.Run(t, 2, func(c *mpi.Comm) error {
		err := pool.Each(c, slices.Values(numbers(1)), func(context.Context, int) (string, error) { return "details", &codeError{1} },
			func(_ int, out string, err error) error { return fmt.Errorf("%s of %w", out, err) })
		return wantError(err, &codeError{1}, "details of task 0")
	})
}
