//go:build unix

package test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	gomodule "golang.org/x/mod/module"
	"golang.org/x/mod/zip"

	"github.com/mpjgo/mpj/internal/testenv"
)

const version = "v0.1.0"

// TestInstall gets the module as a user will once it is hosted. It has a module
// cache of its own, to which the user's serves the dependencies as a proxy.
func TestInstall(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	project := copyProject(t)
	dependencies := "file://" + strings.TrimSpace(newTerminal(t, root).run("go env GOMODCACHE")) + "/cache/download"
	cache := filepath.Join(t.TempDir(), "cache") // one path for both, so that the second reuses what the first compiled
	install := func(t *testing.T, env ...string) {
		s, program := newTerminal(t, t.TempDir()), readmeProgram()
		s.env = append(s.env, "GOMODCACHE="+cache, "GOFLAGS=-modcacherw", "GOSUMDB=off")
		s.env = append(s.env, env...)
		defer os.RemoveAll(cache)
		write(t, filepath.Join(s.dir, "main.go"), program.text)
		s.run(fmt.Sprintf("go mod init demo; go get %s@latest; go mod tidy; go install %[1]s/cmd/mpjrun@latest", module))
		s.prints(`"$GOBIN/mpjrun" -version | cut -d' ' -f2`, version+"\n")
		s.prints(`"$GOBIN/mpjrun" -np 4 -dev hybdev -instances 2 .`, program.output)
	}

	t.Run("zip", func(t *testing.T) {
		var archive bytes.Buffer
		if err := zip.CreateFromDir(&archive, gomodule.Version{Path: module, Version: version}, project); err != nil {
			t.Fatal(err)
		}
		proxy := t.TempDir()
		for name, text := range map[string]string{
			"list":            version + "\n",
			version + ".info": fmt.Sprintf(`{"Version": %q}`, version),
			version + ".mod":  read("go.mod"),
			version + ".zip":  archive.String(),
		} {
			write(t, filepath.Join(proxy, module, "@v", name), text)
		}
		install(t, "GOPROXY=file://"+proxy+","+dependencies, "GONOPROXY=none")
	})

	t.Run("git", func(t *testing.T) {
		testenv.Program(t, "git")
		config := filepath.Join(t.TempDir(), "config")
		write(t, config, fmt.Sprintf("[url %q]\ninsteadOf = https://%s\n[user]\nname = test\nemail = test@example.invalid\n", "file://"+project, module))
		git := []string{"GIT_CONFIG_GLOBAL=" + config, "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file"}
		s := newTerminal(t, project)
		s.env = append(s.env, git...)
		s.run("git init; git add .; git commit -m all; git tag " + version)
		install(t, append(git, "GOPROXY="+dependencies, "GONOPROXY="+module)...)
	})
}

func TestRelease(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	program := readmeProgram()
	s := inModule(t, program.text)
	s.env = append(s.env, "DIST=out dir")
	release := fmt.Sprintf(`"$ROOT/scripts/release.sh" %s %s/%s`, version, runtime.GOOS, runtime.GOARCH)
	s.run(release)

	name := fmt.Sprintf("mpjrun-%s-%s-%s", version, runtime.GOOS, runtime.GOARCH)
	sum := sha256.Sum256(must(os.ReadFile(filepath.Join(s.dir, "out dir", name+".tar.gz"))))
	s.prints(`cat "$DIST/SHA256SUMS"`, fmt.Sprintf("%x  %s.tar.gz\n", sum, name))
	s.prints(`tar -xzf "$DIST"/*.tar.gz; LC_ALL=C ls `+name, "README.md\ndocs\nmpjrun\n")
	s.prints(name+"/mpjrun -version | cut -d' ' -f2", version+"\n")
	s.prints(name+"/mpjrun -np 4 -instances 2 .", program.output)
	s.fails(release, "is not empty")
}

func TestScriptsRefuseBadArguments(t *testing.T) {
	t.Parallel()
	s := newTerminal(t, root)
	s.env = append(s.env, "DIST="+t.TempDir())
	s.fails("scripts/release.sh", "usage")
	s.fails("scripts/release.sh 1.0", "no version such as")
	s.fails("scripts/release.sh 'v1.0.0 -X'", "may hold only")
	s.fails("scripts/release.sh v1.0.0 linux/amd64 linux", "'linux' is no platform")
	s.fails("scripts/api.sh record", "usage")
	s.prints(`ls "$DIST"`, "")
}
