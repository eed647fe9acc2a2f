package checkpoint

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/mpjgo/mpj/internal/data/value"
	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/mpi"
)

// SaveValue writes rank 0's v as the file name in the folder that [Save] gives.
// v may be anything that [mpi.SendValue] takes. All ranks must call SaveValue.
func SaveValue[T any](c *mpi.Comm, folder, name string, v T) error {
	path, err := enterValue(c, "checkpoint.SaveValue", folder, name)
	if err == nil {
		if c.Rank() == 0 {
			err = writeValue(folder, path, v)
		}
		err = allOrNone(c, err)
	}
	return finish(c, "SaveValue "+name, folder, err)
}

func writeValue[T any](folder, path string, v T) error {
	if _, err := manifestOf(folder); !errors.Is(err, errForeign) {
		return fmt.Errorf("%w: a change would damage this finished checkpoint; use the folder that Save gives", mpi.ErrArg)
	}
	data, err := value.Encode(v)
	if err != nil {
		return fmt.Errorf("%w: %w", mpi.ErrType, err)
	}
	if err = os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o666)
}

// LoadValue gives every rank its own copy of what [SaveValue] wrote, from the folder that
// [Latest] returns. It is [mpi.ErrType] if the value was saved as a type of another definition.
func LoadValue[T any](c *mpi.Comm, folder, name string) (T, error) {
	v, err := loadValue[T](c, folder, name)
	return v, finish(c, "LoadValue "+name, folder, err)
}

func loadValue[T any](c *mpi.Comm, folder, name string) (zero T, _ error) {
	path, err := enterValue(c, "checkpoint.LoadValue", folder, name)
	if err != nil {
		return zero, err
	}
	data, err := core.FromFirst(coreOf(c), stepName, func() ([]byte, error) { return readFile(path) })
	if err != nil {
		return zero, err
	}
	v, err := value.Adopt[T](data)
	if err != nil {
		err = fmt.Errorf("%w: %w; load what SaveValue wrote, as the type that it had", mpi.ErrType, err)
	}
	if err := allOrNone(c, err); err != nil {
		return zero, err
	}
	return v, nil
}

// enterValue is enter for a call on a value. It returns the value's path.
func enterValue(c *mpi.Comm, call, folder, name string) (path string, err error) {
	if !filepath.IsLocal(name) {
		err = fmt.Errorf(`%w: %q is no name inside the folder; use one such as "step"`, mpi.ErrArg, name)
	}
	return filepath.Join(folder, name), enter(c, call, folder, err, core.Same("the name", name))
}
