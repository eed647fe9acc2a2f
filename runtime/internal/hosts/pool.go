package hosts

import (
	"crypto/sha256"
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/mpjgo/mpj/internal/base/wait"
)

// Pool returns a word that is equal in processes that compete for the same CPUs,
// even from different containers or namespaces, or under different host names.
func Pool() string {
	read := func(path string) string {
		text, _ := os.ReadFile(path) // other systems have no such files
		return string(text)
	}
	_, allowed, _ := strings.Cut(read("/proc/self/status"), "\nCpus_allowed_list:")
	allowed, _, _ = strings.Cut(allowed, "\n")
	quota := ""
	if wait.CPUs() < runtime.NumCPU() {
		quota = read("/proc/self/cgroup")
	}
	return pool(Own(), read("/proc/sys/kernel/random/boot_id"), allowed, quota)
}

// pool keeps apart processes that are pinned to different CPUs, or have quotas of
// their own, since each compares its pool's ranks with the CPUs that it may use.
// Quota is the control group that limits it, which containers all call "/".
func pool(host, boot, allowed, quota string) string {
	if boot != "" && quota == "" {
		host = ""
	}
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%q", []string{host, boot, allowed, quota})))
}
