package main

import (
	"bytes"
	"fmt"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mpjgo/mpj/internal/testenv/programs"
	"github.com/mpjgo/mpj/mpi"
)

func with(s settings) func(*mpi.Comm) error {
	return func(world *mpi.Comm) error { return run(world, s) }
}

// checksumOf returns the end of one rank's report, from the checksum on.
func checksumOf(t *testing.T, s settings) string {
	t.Helper()
	out := programs.Output(t, mpi.Config{NP: 1}, with(s))
	_, checksum, _ := strings.Cut(out, "checksum")
	if !strings.HasSuffix(checksum, ": verified\n") {
		t.Fatalf("the report is %q", out)
	}
	return checksum
}

func TestSameFieldHoweverItIsSpread(t *testing.T) {
	for _, c := range []struct{ n, np int }{{37, 3}, {37, 6}, {37, 9}, {2, 7}, {1, 4}} {
		s := settings{n: c.n, steps: 20}
		programs.OnEveryDevice(t, c.np, with(s), checksumOf(t, s))
	}
	if checksumOf(t, settings{n: 37, steps: 20}) == checksumOf(t, settings{n: 37, steps: 21}) {
		t.Error("different fields have one checksum")
	}
}

func TestCheckFindsAMissedExchange(t *testing.T) {
	const n, steps = 64, 20
	programs.Output(t, mpi.Config{NP: 2}, func(world *mpi.Comm) error {
		tile, err := newTile(world, n)
		for step := 0; step < steps && err == nil; step++ {
			if step != steps-1 {
				err = tile.exchange(world)
			}
			tile.step()
		}
		if err == nil && tile.distanceFromExact(steps) <= errorLimit(n, steps) {
			err = fmt.Errorf("a stale halo stays within the limit of %g", errorLimit(n, steps))
		}
		return err
	})
}

func TestPicture(t *testing.T) {
	draw := func(n, np int) []byte {
		path := filepath.Join(t.TempDir(), "heat.png")
		programs.Output(t, mpi.Config{NP: np, EagerLimit: -1}, with(settings{n: n, steps: 5, png: path}))
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	whole := draw(41, 1)
	if !bytes.Equal(whole, draw(41, 6)) || !bytes.Equal(draw(2, 1), draw(2, 7)) {
		t.Error("the picture depends on the number of ranks")
	}
	picture, err := png.Decode(bytes.NewReader(whole))
	if err != nil {
		t.Fatal(err)
	}
	if size := picture.Bounds().Size(); size.X != 41 || size.Y != 41 {
		t.Errorf("the picture measures %v", size)
	}
	if red, _, blue, _ := picture.At(20, 28).RGBA(); red <= blue {
		t.Error("a hot cell is not red")
	}
	if red, _, blue, _ := picture.At(5, 32).RGBA(); red >= blue {
		t.Error("a cold cell is not blue")
	}
}

func TestProgressRedrawsOneLine(t *testing.T) {
	var out strings.Builder
	bar := progressBar{out: &out, total: 2}
	for step := range bar.total {
		if err := bar.show(step + 1); err != nil {
			t.Fatal(err)
		}
	}
	half := strings.Repeat("#", 20)
	if want := "[" + half + strings.Repeat(" ", 20) + "] step 1 of 2\n\x1b[A[" + half + half + "] step 2 of 2\n"; out.String() != want {
		t.Errorf("got %q, want %q", &out, want)
	}
}

func TestBadSettings(t *testing.T) {
	programs.Fails(t, with(settings{n: 0}), "-n is 0")
	programs.Fails(t, with(settings{n: maxCells + 1}), "it must be from 1 to")
	programs.Fails(t, with(settings{n: 4, steps: -1}), "-steps is -1")
	programs.Fails(t, with(settings{n: 4, png: filepath.Join(t.TempDir(), "missing", "heat.png")}), "heat.png")
}
