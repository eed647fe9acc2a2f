package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mpjgo/mpj/internal/testenv/programs"
	"github.com/mpjgo/mpj/mpi"
)

func with(top int, files ...string) func(*mpi.Comm) error {
	return func(world *mpi.Comm) error { return count(world, files, top) }
}

func TestCount(t *testing.T) {
	var files []string
	for name, text := range map[string]string{
		"long":  strings.Repeat("One rank, two ranks.\nRed rank; blue RANK!\n", 100),
		"saved": "\ufeffÉté\tblue\r\n\r\nété",
		"empty": "",
	} {
		files = append(files, filepath.Join(t.TempDir(), name))
		if err := os.WriteFile(files[len(files)-1], []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	const want = "803 words, 7 distinct\n     300 rank\n     101 blue\n     100 one\n"
	programs.OnEveryDevice(t, 5, with(3, files...), want)
	if got := programs.Output(t, mpi.Config{NP: 1}, with(3, files...)); got != want {
		t.Errorf("one rank printed:\n%s", got)
	}
}

func TestBadArguments(t *testing.T) {
	programs.Fails(t, with(1), "at least one text file")
	programs.Fails(t, with(1, filepath.Join(t.TempDir(), "absent")), "absent")
}
