package checkpoint

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"unicode/utf8"

	"github.com/mpjgo/mpj/internal/base/durable"
)

const (
	manifestName = "mpj-checkpoint.json"
	version      = 1
)

// A manifest marks a folder as a checkpoint, and lists what it held when it was published.
type manifest struct {
	Version int              `json:"version"`
	Ranks   int              `json:"ranks"`
	Files   map[string]int64 `json:"files"` // sizes, by their paths in the data folder, with slashes
}

var errForeign = errors.New("not a checkpoint")

// seal adds the manifest to a partial folder whose files are flushed.
func seal(partial string, ranks int) error {
	m, data := manifest{version, ranks, map[string]int64{}}, filepath.Join(partial, dataFolder)
	err := filepath.Walk(data, func(path string, info fs.FileInfo, err error) error {
		if err != nil || !info.IsDir() && !info.Mode().IsRegular() {
			return err
		}
		// JSON would change a name that is not UTF-8, so such a file goes unlisted.
		if name, _ := filepath.Rel(data, path); !info.IsDir() && utf8.ValidString(name) {
			m.Files[filepath.ToSlash(name)] = info.Size()
		}
		return nil
	})
	if err != nil {
		return err
	}
	text, _ := json.MarshalIndent(m, "", "\t") // of numbers and strings
	path := filepath.Join(partial, manifestName)
	if err := os.WriteFile(path, append(text, '\n'), 0o666); err != nil {
		return err
	}
	return errors.Join(durable.Sync(path), durable.SyncFolder(partial))
}

func readManifest(folder string) (m manifest, err error) {
	path := filepath.Join(folder, manifestName)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return m, errForeign
	} else if err != nil {
		return m, err
	}
	switch err := json.Unmarshal(text, &m); {
	case m.Version > version:
		return m, fmt.Errorf("%s has format version %d, which needs a newer MPJ Go", path, m.Version)
	case err != nil || m.Version != version:
		return m, fmt.Errorf("%s is damaged", path)
	}
	return m, nil
}

// verify checks that the data folder still has each file, at its size.
func (m manifest) verify(data string) error {
	for name, size := range m.Files {
		path := filepath.Join(data, filepath.FromSlash(name))
		if info, err := os.Stat(path); err != nil {
			return fmt.Errorf("the checkpoint is damaged: %w", err)
		} else if info.Size() != size {
			return fmt.Errorf("the checkpoint is damaged: %s has %d bytes, and was saved with %d", path, info.Size(), size)
		}
	}
	return nil
}
