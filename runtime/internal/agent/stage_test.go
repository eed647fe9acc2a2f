package agent

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mpjgo/mpj/runtime/internal/control"
)

func TestPruneKeepsWhatIsInUseOrNotOurs(t *testing.T) {
	cache, old := t.TempDir(), time.Now().Add(-2*cacheLife)
	running, stale := strings.Repeat("a", 64), strings.Repeat("b", 64)
	kept := map[string]bool{running: true, stale: false, "part.123": false, "notes.txt": true}
	for name := range kept {
		path := filepath.Join(cache, name)
		if err := os.WriteFile(path, nil, 0o600); err != nil {
			t.Fatal(err)
		}
		if err := os.Chtimes(path, old, old); err != nil {
			t.Fatal(err)
		}
	}
	prune(cache, filepath.Join(cache, running))
	for name, want := range kept {
		if _, err := os.Stat(filepath.Join(cache, name)); (err == nil) != want {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestDamagedFileIsNotStored(t *testing.T) {
	dir := t.TempDir()
	f := control.File{Size: 3, Hash: "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"}
	for _, text := range []string{"ab", "abd", "abc"} {
		err := receive(strings.NewReader(text), f, filepath.Join(dir, "file"))
		if stored, _ := os.ReadDir(dir); (err == nil) != (text == "abc") || (err == nil) != (len(stored) == 1) {
			t.Errorf("%q: %v, leaving %v", text, err, stored)
		}
	}
}
