//go:build unix

package test

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"

	"github.com/mpjgo/mpj/internal/testenv"
)

// Checking the source takes a fraction of the time of compiling Go's library for each platform.
func TestEveryPlatformTypeChecksWithoutCgo(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	for _, platform := range []string{"linux/amd64", "linux/arm64", "darwin/arm64", "windows/amd64"} {
		system, arch, _ := strings.Cut(platform, "/")
		loaded, err := packages.Load(&packages.Config{
			Mode: packages.LoadAllSyntax, Dir: root, Env: append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+arch),
		}, "./...")
		if err != nil || len(loaded) == 0 {
			t.Fatalf("%s: %d packages: %v", platform, len(loaded), err)
		}
		for p := range packages.Postorder(loaded) {
			for _, err := range p.Errors {
				t.Errorf("%s: %v", platform, err)
			}
		}
	}
}
