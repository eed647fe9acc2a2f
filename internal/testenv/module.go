package testenv

import (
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
	return ModuleLike(t, ".", files)
}

// ModuleLike is Module with the requirements of the module in a folder of the checkout.
func ModuleLike(t testing.TB, folder string, files map[string]string) string {
	t.Helper()
	const library = "github.com/mpjgo/mpj"
	out, err := exec.Command(Program(t, "go"), "list", "-m", "-f", "{{.Dir}}", library).Output()
	if err != nil {
		t.Fatal(err)
	}
	checkout, dir := strings.TrimSpace(string(out)), t.TempDir()
	files = maps.Clone(files)
	for _, name := range []string{"go.mod", "go.sum"} {
		text, err := os.ReadFile(filepath.Join(checkout, folder, name))
		if err != nil {
			t.Fatal(err)
		}
		files[name] = string(text)
	}
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	edit := exec.Command("go", "mod", "edit", "-module=example.com/app", "-require="+library+"@v0.0.0", "-replace="+library+"="+checkout, filepath.Join(dir, "go.mod"))
	if out, err := edit.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return dir
}
