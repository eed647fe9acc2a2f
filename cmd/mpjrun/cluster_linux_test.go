package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/mpjgo/mpj/internal/testenv"
	"github.com/mpjgo/mpj/internal/testenv/netns"
)

// A cluster has hosts with nothing but sshd. The launcher finds its ssh in PATH.
type cluster struct {
	*netns.Cluster
	ssh string
}

func newCluster(t *testing.T, hosts int) cluster {
	t.Helper()
	c := netns.New(t, hosts)
	return cluster{c, c.SSH(t)}
}

func (c cluster) command(args ...string) *exec.Cmd {
	return withEnv(c.Head.Command(mpjrun, args...), "PATH="+filepath.Dir(c.ssh)+":"+os.Getenv("PATH"))
}

func (c cluster) launch(t *testing.T, flags string, program ...string) *job {
	t.Helper()
	return start(t, c.command(append(strings.Fields(flags), program...)...))
}

// idle waits until nothing but sshd runs in the cluster.
func (c cluster) idle(j *job) {
	j.Helper()
	j.until("the launcher's ssh to end", func() bool { return len(c.Head.Processes()) == 0 })
	for _, h := range c.Hosts {
		j.until(h.Name+" to be idle", func() bool { return len(h.Processes()) == 1 })
	}
}

func cached(h *netns.Host) []string {
	files, _ := filepath.Glob(h.Home + "/.cache/mpjrun/*")
	return files
}

func TestCluster(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	for _, h := range c.Hosts {
		// A container bridge has the same address everywhere, and leads nowhere.
		must(h.IP("link add docker0 type bridge\naddr add 172.17.0.1/16 dev docker0\nlink set docker0 up"))
		write(t, h.Home+"/.bashrc", "echo Welcome to "+h.Name+"; echo no mail >&2; printf 'no newline'\n")
	}
	machines := write(t, filepath.Join(t.TempDir(), "machines"), "node0:3 instances=2\nroot@node1\n"+c.Hosts[2].Addr(0))

	t.Run("ships once", func(t *testing.T) {
		var j *job
		for _, want := range []int{3, 0} {
			j = c.launch(t, "-v -machinesfile "+machines, app, "where").ends(0, "(mpjrun: .*\n)*")
			j.prints("0 node0 node0 0 5", "1 node0 node0 0 5", "2 node0 node0 1 5", "3 node1 node1 2 5", "4 10.77.0.3 node2 3 5") // one kernel
			if c.idle(j); strings.Count(j.stderr.String(), "shipping app") != want {
				t.Errorf("want %d shipments: %v", want, j)
			}
		}
		files := cached(c.Hosts[0])
		if info, err := os.Stat(filepath.Dir(files[0])); len(files) != 1 || err != nil || info.Mode().Perm() != 0o700 {
			t.Errorf("the cache holds %q in a folder that is %v", files, info.Mode())
		}
		// A process leaves its namespace when its first thread ends, and the program's file only when its last does.
		j.until("the cached program to be writable", func() bool { return os.Truncate(files[0], 100) == nil })
		c.launch(t, "-host node0", app, "ring").ends(0, "").prints("0 got 0")
	})
	t.Run("messages", func(t *testing.T) {
		for _, flags := range []string{"-instances 2", "-tls -iface eth0 -ports 7000-7010", "-net gmdev"} {
			c.launch(t, flags+" -np 8 -host node0,localhost,node1", app, "ring").ends(0, "").prints(ringLines(8)...)
		}
	})
	t.Run("own name does not resolve", func(t *testing.T) {
		c.launch(t, "-np 2 -dev niodev", app, "ring").ends(0, "").prints(ringLines(2)...)
		c.launch(t, "-host head", app, "where").ends(0, "").prints("0 head head 0 1")
	})
	t.Run("text", func(t *testing.T) {
		dir := filepath.Join(t.TempDir(), hostile)
		must(os.Mkdir(dir, 0o777))
		cmd := c.command("-host", "node1", "-wdir", dir, "-x", "GIVEN", app, "echo", hostile, "")
		start(t, withEnv(cmd, "GIVEN="+hostile)).ends(0, "").prints(fmt.Sprintf("%q %q %q", []string{hostile, ""}, hostile, dir))
		cmd = c.command("-host", "node1,node0", "-tag-output", app, "stdin")
		cmd.Stdin = strings.NewReader(hostile)
		start(t, cmd).ends(0, "").prints(fmt.Sprintf("[0] 0 read %q", hostile), `[1] 1 read ""`)
	})
	t.Run("port", func(t *testing.T) {
		file := write(t, filepath.Join(t.TempDir(), "machines"), "node0 port=22\nnode1 port=2222")
		c.launch(t, "-np 1 -f "+file, app, "ring").ends(0, "").prints("0 got 0")
		c.idle(c.launch(t, "-f "+file, app, "ring").ends(1, "mpjrun: .* node1 .* port 2222: Connection refused"))
	})
	t.Run("files", func(t *testing.T) {
		dir := t.TempDir()
		write(t, dir+"/data/deep/a", "one")
		write(t, dir+"/b", "two")
		cmd := c.command("-host", "node0", "-files", "data,b", "sh", "-c", `"$0" cat data/deep/a b; echo 42 >result`, app)
		cmd.Dir = dir
		start(t, cmd).ends(0, "mpjrun: the program left files in .* on node0").prints("0 one", "0 two")
		if left, _ := filepath.Glob(c.Hosts[0].Home + "/mpjrun-*/*"); len(left) != 1 || filepath.Base(left[0]) != "result" {
			t.Errorf("the host is left with %q", left)
		}
	})
	t.Run("terminal", func(t *testing.T) { converse(t, c.command("-host", "node0", app, "prompt")) })
	t.Run("killed process", func(t *testing.T) {
		j := c.launch(t, "-np 4 -host node0,node1", app, "block")
		j.signal(j.ready(4)[2], syscall.SIGKILL)
		c.idle(j.ends(137, `mpjrun: process 1 \(ranks 2-3\) on node1 was killed by SIGKILL`).printed("unblocked", 2))
	})
	t.Run("SIGTERM as timeout(1) sends it", func(t *testing.T) {
		cmd := c.command("-host", "node0", app, "checkpoint")
		cmd.SysProcAttr.Setpgid = true
		j := start(t, cmd)
		j.ready(1)
		j.signal(cmd.Process.Pid, syscall.SIGTERM)
		time.Sleep(5 * time.Millisecond) // or the kernel merges the two
		j.signal(-cmd.Process.Pid, syscall.SIGTERM)
		j.ends(7, "mpjrun: process 0 .* exited with status 7 in mid-job").printed("saved", 1)
	})
	t.Run("lost launcher", func(t *testing.T) {
		j := c.launch(t, "-host node0,node1", app, "block")
		j.ready(2)
		j.signal(j.cmd.Process.Pid, syscall.SIGKILL)
		c.idle(j)
	})
	t.Run("unknown host", func(t *testing.T) {
		c.idle(c.launch(t, "-host node0,10.99.0.1", app, "block").
			ends(1, `mpjrun: process 1 \(rank 1\) on 10.99.0.1 cannot start: cannot log in .*Network is unreachable`))
	})
	t.Run("cache that others can write", func(t *testing.T) {
		h := c.Hosts[2]
		must(os.Chmod(filepath.Dir(cached(h)[0]), 0o777))
		c.launch(t, "-host node2", app, "ring").ends(0, "")
		if files, _ := filepath.Glob(h.Home + "/mpjrun-0/*"); len(files) != 1 {
			t.Errorf("the second cache holds %q", files)
		}
	})
	t.Run("cut link", func(t *testing.T) {
		j := c.launch(t, "-np 4 -heartbeat 3s -host node0,node1", app, "block")
		pids := j.ready(4)
		must(c.Cut(c.Hosts[1], 0))
		j.ends(1, `mpjrun: process 1 \(ranks 2-3\) on node1 cannot be reached: the host has been silent for 3s.*`)
		j.printed("unblocked", 2).noSurvivors(pids)
	})
}

// Debian's installer maps a host's own name to 127.0.1.1.
func TestOwnNameResolvesToLoopback(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2)
	own := func(h *netns.Host, other *netns.Host) []string {
		file := write(t, h.Home+"/hosts", fmt.Sprintf("127.0.1.1 %s\n%s %s\n", h.Name, other.Addr(0), other.Name))
		return []string{"-m", "sh", "-c", `mount --bind "$0" /etc/hosts && exec "$@"`, file}
	}
	unshare := testenv.Program(t, "unshare")
	var jobs []*job
	for i, h := range c.Hosts {
		args := own(h, c.Hosts[1-i])
		if out, err := h.Command(unshare, append(args, "getent", "hosts", h.Name)...).CombinedOutput(); !strings.HasPrefix(string(out), "127.0.1.1 ") {
			testenv.Missing(t, "this test needs to give a host its own /etc/hosts: %v: %s", err, out)
		}
		jobs = append(jobs, start(t, member(h.Command(unshare, append(args, app, "ring")...), "node0:7000", i, 2)))
		write(t, h.Home+"/.bashrc", fmt.Sprintf("exec %s -m sh -c '%s' ~/hosts sh -c \"$BASH_EXECUTION_STRING\"\n", unshare, args[3]))
	}
	jobs[0].ends(0, "").prints("0 got 1")
	jobs[1].ends(0, "").prints("1 got 0")
	c.launch(t, "-np 4 -instances 2 -host node0,node1", app, "ring").ends(0, "").prints(ringLines(4)...)
}

// loginHere stands in for ssh, and runs the command on mpjrun's own host.
const loginHere = `sh -c 'exec sh -c "$1"'`

func TestCacheSparesTheUsersFiles(t *testing.T) {
	t.Parallel()
	scratch := t.TempDir()
	must(os.Chmod(scratch, 0o700))
	piece := write(t, scratch+"/part.001", "data")
	must(os.Chtimes(piece, time.Unix(1, 0), time.Unix(1, 0)))
	start(t, withEnv(netns.New(t, 1).Head.Command(mpjrun, "-ssh", loginHere, "-host", "far", app, "ring"), "MPJ_CACHE="+scratch)).ends(0, "")
	if files, _ := filepath.Glob(scratch + "/mpjrun/*"); len(files) != 1 {
		t.Errorf("the cache holds %q", files)
	}
	if _, err := os.Stat(piece); err != nil {
		t.Error(err)
	}
}

func TestSilentHost(t *testing.T) {
	t.Parallel()
	ssh := write(t, filepath.Join(t.TempDir(), "my ssh"), "#!/bin/sh\necho $# $1 >&2; exec sleep 1000\n")
	start(t, netns.New(t, 1).Head.Command(mpjrun, "-ssh", ssh, "-heartbeat", "1s", "-host", "me@Far", app)).
		ends(1, `mpjrun: process 0 \(rank 0\) on far cannot start: cannot log in to me@Far: no answer within 1s .*: 2 me@Far`)
}

func TestNoPathListsWhatWasTried(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	c := newCluster(t, 2)
	must(c.Hosts[1].IP("route add unreachable " + c.Hosts[0].Addr(0)))
	must(c.Hosts[0].IP("route add unreachable " + c.Hosts[1].Addr(0)))
	c.launch(t, "-host node0,node1", app, "ring").ends(1, `(?s)mpjrun: .*tried.*10\.77\.0\.[12].*`)
}

func TestCutDataNetwork(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	c := newCluster(t, 2)
	must(c.AddNetwork())
	j := c.launch(t, "-heartbeat 3s -iface eth1 -host node0,node1", app, "block")
	pids := j.ready(2)
	must(c.Cut(c.Hosts[1], 1)) // ssh is on the other network
	j.ends(1, `mpjrun: .* on (node0.*process 1 \(rank 1\) on node1|node1.*process 0 \(rank 0\) on node0): .*`).printed("unblocked", 2).noSurvivors(pids)
	t.Log(j.stderr.String())
}

func TestFrozenLauncher(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	j := newCluster(t, 2).launch(t, "-heartbeat 3s -host node0,node1", app, "block")
	pids := j.ready(2)
	j.signal(j.cmd.Process.Pid, syscall.SIGSTOP)
	j.noSurvivors(pids)
	j.signal(j.cmd.Process.Pid, syscall.SIGCONT)
	j.ends(1, "mpjrun: .*link.*")
}

func TestShippingShowsProgress(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	c := newCluster(t, 1)
	shape := c.Hosts[0].Nft // a slow link, made by dropping what passes its rate
	testenv.Program(t, "nft")
	must(shape("table ip t { chain c { type filter hook input priority 0; limit rate over 4 mbytes/second drop; }; }"))
	j, _ := onTerminal(t, c.command("-host", "node0", app, "ring"))
	j.ends(0, "").printed("\rmpjrun: shipped ", 2).printed(" MB\r\n0 got 0", 1)
}

// A 32-bit personality makes the host another architecture, whose programs this kernel can run.
func TestCrossBuild(t *testing.T) {
	testenv.Long(t)
	if runtime.GOARCH != "amd64" {
		t.Skip("this test needs amd64")
	}
	c := newCluster(t, 2)
	write(t, c.Hosts[1].Home+"/.bashrc", fmt.Sprintf("exec %s i686 sh -c \"$BASH_EXECUTION_STRING\"\n", testenv.Program(t, "setarch")))
	c.launch(t, "-host node1", app).ends(1, "mpjrun: .* the host is linux/386 and app is built for linux/amd64: name its package.*")
	warm := withEnv(exec.Command("go", "build", "-o", os.DevNull, "./testdata/hello"), "GOARCH=386")
	if out, err := warm.CombinedOutput(); err != nil { // a cold cache could outlast our patience
		t.Fatalf("%v: %s", err, out)
	}
	c.launch(t, "-host node0,node1", "./testdata/hello").ends(0, "").prints("hello from amd64", "hello from 386")

	// An int has another size there, and so has the program other files.
	dir := testenv.Module(t, map[string]string{
		"main.go": `package main
			import ("context"; "fmt"; "github.com/mpjgo/mpj/mpi"; "github.com/mpjgo/mpj/pool")
			func main() {
				mpi.Main(mpi.ErrorsAreFatal(func(world *mpi.Comm) {
					note()
					got, _ := pool.Map(world, []int{1, 2, 3, 4}, func(_ context.Context, n int) (int, error) { return -n, nil })
					fmt.Println(got)
				}))
			}`,
		"note_amd64.go": "package main\nfunc note() {}",
		"note_386.go":   "package main\nvar calls int\nfunc note() { calls++ }",
	})
	c.launch(t, "-host node0,node1", dir).ends(0, "").prints("[-1 -2 -3 -4]", "[]")
	c.launch(t, "-host node0,node1:2", dir).ends(1, "mpjrun: cannot build .* for linux/386: there a rank may write the package-level variable calls .*: run with -instances all")
}

func TestOtherLaunchersAcrossHosts(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2)
	t.Run("rendezvous", func(t *testing.T) {
		var jobs []*job
		for i, h := range c.Hosts {
			jobs = append(jobs, start(t, member(h.Command(app, "ring"), c.Hosts[0].Addr(0)+":7000", i, 2, "MPJ_TLS=1")))
		}
		jobs[0].ends(0, "").prints("0 got 1")
		jobs[1].ends(0, "").prints("1 got 0")
	})
	t.Run("MPJ_SHM", func(t *testing.T) {
		start(t, member(c.Hosts[0].Command(app, "shm"), "127.0.0.1:7002", 0, 1, "MPJ_SHM=0")).ends(0, "").prints("false")
	})
	t.Run("one kernel", func(t *testing.T) {
		first := start(t, member(c.Hosts[0].Command(app, "where"), c.Hosts[0].Addr(0)+":7001", 0, 2))
		start(t, member(c.Hosts[1].Command(app, "where"), c.Hosts[0].Addr(0)+":7001", 1, 2)).ends(0, "").prints("1 node1 node1 1 2")
		first.ends(0, "")
	})
	t.Run("hydra", func(t *testing.T) {
		cmd := c.Head.Command(testenv.Program(t, "mpiexec.mpich"), "-iface", "eth0", "-launcher", "ssh", "-launcher-exec", c.ssh,
			"-hosts", c.Hosts[0].Addr(0)+","+c.Hosts[1].Addr(0), "-n", "2", "-genv", "MPJ_RANKS", "2", app, "ring")
		start(t, cmd).ends(0, "").prints(ringLines(4)...)
	})
}
