package wait

import (
	"testing"
	"testing/fstest"
)

func TestQuotaCapsCPUs(t *testing.T) {
	for name, c := range map[string]struct {
		files map[string]string
		want  int
	}{
		"no cgroup": {nil, 8},
		"unlimited": {map[string]string{"proc/self/cgroup": "0::/a\n", "sys/fs/cgroup/a/cpu.max": "max 100000\n"}, 8},
		"half":      {map[string]string{"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/cpu.max": "50000 100000\n"}, 1},
		"parent":    {map[string]string{"proc/self/cgroup": "0::/a/b\n", "sys/fs/cgroup/a/cpu.max": "300000 100000\n"}, 3},
		"version 1": {map[string]string{
			"proc/self/cgroup": "3:cpuset:/x\n2:cpu,cpuacct:/j\n",
			"sys/fs/cgroup/cpu,cpuacct/j/cpu.cfs_quota_us":  "200000\n",
			"sys/fs/cgroup/cpu,cpuacct/j/cpu.cfs_period_us": "100000\n",
		}, 2},
	} {
		root := fstest.MapFS{}
		for path, text := range c.files {
			root[path] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := capByQuota(root, 8); got != c.want {
			t.Errorf("%s: got %d CPUs, want %d", name, got, c.want)
		}
	}
}
