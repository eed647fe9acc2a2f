package testenv

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Module returns the folder of a new module, example.com/app, with the given files by their
// paths. It requires this checkout of the library, and all that the library requires.
func Module(t testing.TB, files map[string]string) string {
	t.Helper()
	const library = "github.com/mpjgo/mpj"
	out, err := exec.Command(Program(t, "go"), "list", "-m", "-f", "{{.Dir}}", library).Output()
	if err != nil {
		t.Fatal(err)
	}
	checkout, dir := strings.TrimSpace(string(out)), t.TempDir()
	files = maps.Clone(files)
	for _, name := range []string{"go.mod", "go.sum"} {
		text, err := os.ReadFile(filepath.Join(checkout, name))
		if err != nil {
			t.Fatal(err)
		}
		files[name] = string(text)
	}
	files["go.mod"] = strings.Replace(files["go.mod"], library, "example.com/app", 1) +
		fmt.Sprintf("require %s v0.0.0\nreplace %[1]s => %q\n", library, checkout)
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}
