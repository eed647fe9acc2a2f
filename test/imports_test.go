//go:build unix

package test

import (
	"go/parser"
	"go/token"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// A folder is an entry in the architecture's table. Row 0 is at the top.
type folder struct {
	name string
	row  int
}

func architecture() (folders []folder) {
	name := regexp.MustCompile("`([^`]+/)`")
	for row, cell := range regexp.MustCompile("(?m)^\\| `[^|]*").FindAllString(read("docs/internals/architecture.md"), -1) {
		for _, m := range name.FindAllStringSubmatch(cell, -1) {
			folders = append(folders, folder{m[1], row})
		}
	}
	return folders
}

// folderOf returns the innermost folder that holds a package.
func folderOf(folders []folder, pkg string) (best folder) {
	for _, f := range folders {
		if strings.HasPrefix(pkg+"/", f.name) && len(f.name) > len(best.name) {
			best = f
		}
	}
	return best
}

func TestImportsPointDown(t *testing.T) {
	folders := architecture()
	devices, programs := folderOf(folders, "niodev").row, folderOf(folders, "examples").row
	stable := strings.Fields(regexp.MustCompile(`packages='(.*)'`).FindStringSubmatch(read("scripts/api.sh"))[1])
	for _, file := range sources() {
		from := folderOf(folders, path.Dir(file))
		if from.name == "" {
			t.Errorf("the table in docs/internals/architecture.md has no folder for %s", file)
			continue
		}
		for _, spec := range must(parser.ParseFile(token.NewFileSet(), file, read(file), parser.ImportsOnly)).Imports {
			pkg, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), module+"/")
			switch to := folderOf(folders, pkg); {
			case !ours || to.name == "" || to == from:
			case to.row < from.row:
				t.Errorf("%s imports %s, which is above it in docs/internals/architecture.md", file, pkg)
			case to.row == devices && from.row == devices:
				t.Errorf("%s imports another device, %s", file, pkg)
			case from.row == programs && !slices.Contains(stable, pkg) && to.name != "internal/testenv/":
				t.Errorf("%s imports %s, which is not the stable API", file, pkg)
			}
		}
	}
}

func TestProgramsDoNotLinkHTTP(t *testing.T) {
	t.Parallel()
	linked := strings.Fields(newTerminal(t, root).run("go list -deps ./mpi"))
	if !slices.Contains(linked, "net") || slices.Contains(linked, "net/http") {
		t.Errorf("package mpi must import net but not net/http, and imports %q", linked)
	}
}

func TestProgramsLinkThreeModules(t *testing.T) {
	t.Parallel()
	want := []string{"github.com/google/uuid", "github.com/hashicorp/yamux", module, "golang.org/x/sys"}
	s := newTerminal(t, root)
	for _, env := range []string{"GOOS=linux", "GOOS=darwin", "GOOS=windows", "GOOS=linux CGO_ENABLED=1 GOFLAGS=-tags=openmpi"} {
		got := strings.Fields(s.run(env + ` go list -deps -f '{{with .Module}}{{.Path}}{{end}}' ./mpi ./shmem`))
		slices.Sort(got)
		if got = slices.Compact(got); !slices.Equal(got, want) {
			t.Errorf("with %s a program links %q, want %q", env, got, want)
		}
	}
}
