package shm

import (
	"bytes"
	"errors"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/base/topo"
	"github.com/mpjgo/mpj/internal/testenv"
	"github.com/mpjgo/mpj/xdev"
)

// parker is as much of a device as a Host needs.
type parker struct {
	xdev.Device
	host *Host
}

func (parker) Link(topo.Distance) xdev.Link { return nil }
func (parker) Poll(int, bool) bool          { return false }
func (d parker) Park(int, bool)             { d.host.Park() }
func (d parker) Unpark(int, bool)           { d.host.Unpark() }

func (d parker) Close() error {
	if d.host != nil {
		d.host.Close()
	}
	return nil
}

// open starts a job with one process for each edit, which changes that process's view of the job.
func open(t *testing.T, edits ...func(*xdev.Job)) []*xdev.Process {
	t.Helper()
	id, starts := uuid.New(), []int{0}
	for range edits {
		starts = append(starts, len(starts))
	}
	processes, cards := make([]*xdev.Process, len(edits)), make([][]byte, len(edits))
	var published, opened sync.WaitGroup
	published.Add(len(edits))
	for i, edit := range edits {
		job := &xdev.Job{ID: id, Secret: []byte("secret"), Starts: starts, Process: i, Exchange: func(card []byte) ([][]byte, error) {
			cards[i] = card
			published.Done()
			published.Wait()
			return cards, nil
		}}
		edit(job)
		opened.Go(func() {
			p, err := xdev.Open(job, func(p *xdev.Process) (xdev.Device, error) {
				host, err := Join(p, func() error {
					got, err := p.Job().Exchange([]byte{byte(i)})
					for j, card := range got {
						if !bytes.Equal(card, []byte{byte(j)}) {
							t.Errorf("the card of process %d came back as %v", j, card)
						}
					}
					return err
				})
				return parker{host: host}, err
			})
			if processes[i] = p; err != nil {
				t.Error(err)
				return
			}
			t.Cleanup(func() { p.Close() })
		})
	}
	if opened.Wait(); t.Failed() {
		t.FailNow()
	}
	return processes
}

func plain(*xdev.Job) {}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestEveryProcessFindsTheSameHosts(t *testing.T) {
	elsewhere := func(j *xdev.Job) { j.Secret = []byte("so that its sockets have other names") }
	off := func(j *xdev.Job) { j.NoSharedMemory = true }
	for i, p := range open(t, off, plain, elsewhere, plain, elsewhere, off) {
		var hosts []int
		for process := range 6 {
			hosts = append(hosts, p.Table().Host(process))
		}
		if !slices.Equal(hosts, []int{0, 1, 2, 1, 2, 5}) || (Of(p) == nil) != (i%5 == 0) {
			t.Errorf("process %d has the hosts %v, and its own is %p", i, hosts, Of(p))
		}
	}
}

func TestProcessesOverTheLimitStayAlone(t *testing.T) {
	lowest := groupByHost(slices.Repeat([]card{{cardHead: cardHead{HasFile: true, Room: MaxMembers}}}, MaxMembers+2))
	if got := lowest[MaxMembers-1:]; !slices.Equal(got, []int{0, MaxMembers, MaxMembers + 1}) {
		t.Errorf("the last hosts are %v", got)
	}
}

// These are the figures of ipcdev/protocol_doc.go.
func TestAreaSizes(t *testing.T) {
	for members, want := range map[int]int{2: 256 << 10, 16: 256 << 10, 64: 64 << 10, 256: 32 << 10} {
		if got := areaSize(members); got != wholePages(want) {
			t.Errorf("%d members have areas of %d bytes, not %d", members, got, want)
		}
	}
}

func TestSegment(t *testing.T) {
	processes := open(t, plain, plain)
	creator, other := Of(processes[0]), Of(processes[1])
	for _, size := range []int{0, 100001} {
		s, err := creator.Create(size)
		must(t, err)
		defer s.Close()
		if creator.segment(s.Name().ID).Truncate(int64(size/2+1)) == nil {
			t.Error("a segment changed its size")
		}
		copy(s.Bytes(), "shared")
		for _, h := range []*Host{creator, other} {
			view, err := h.Open(s.Name())
			must(t, err)
			if len(view.Bytes()) != size || !bytes.Equal(view.Bytes(), s.Bytes()) {
				t.Errorf("a segment of %d bytes opens as %d others", size, len(view.Bytes()))
			}
			view.Close()
		}
		s.Unlink()
		for _, name := range []Name{s.Name(), {}, {Process: -1}, {Process: 2}} {
			if _, err := other.Open(name); err == nil {
				t.Errorf("%v opened", name)
			}
		}
	}
	processes[0].Close()
	<-processes[1].Failed()
	if err := processes[1].Err(); !errors.Is(err, xdev.ErrProcFailed) || !strings.Contains(err.Error(), "process 0") {
		t.Errorf("the creator's end was reported as %v", err)
	}
}

// Each rank parks before its turn comes, so a lost wake-up would stop both.
func TestWakeReachesAParkedRank(t *testing.T) {
	processes := open(t, plain, plain)
	first, err := Of(processes[0]).Create(4)
	must(t, err)
	defer first.Close()
	second, err := Of(processes[1]).Open(first.Name())
	must(t, err)
	defer second.Close()
	giveUp := make(chan struct{})
	defer time.AfterFunc(30*time.Second, func() { close(giveUp) }).Stop()
	var ranks sync.WaitGroup
	for i, s := range []*Segment{first, second} {
		ranks.Go(func() {
			h, turn := Of(processes[i]), &raw.Slice[atomic.Int32](s.Bytes())[0]
			for mine := int32(i); mine < 10; mine += 2 {
				processes[i].Endpoint(i).Await(h.Signal(), true, giveUp, func() bool { return turn.Load() == mine })
				select {
				case <-giveUp:
					t.Errorf("turn %d woke nobody", mine)
					return
				case <-time.After(5 * time.Millisecond):
				}
				turn.Add(1)
				h.Wake(1 - i)
			}
		})
	}
	ranks.Wait()
}

// Process 1 marks process 0's status block as it does before it sends a bell, and ends.
func TestAProcessThatEndsOwingABellSilencesNobody(t *testing.T) {
	processes := open(t, plain, plain)
	sleeper, ringer := Of(processes[0]), Of(processes[1])
	marked := &sleeper.self.status.signalled
	awaitAnswer := func(to string) {
		for deadline := time.Now().Add(10 * time.Second); marked.Load() != 0; time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("the mark outlasts %s, so no other process would ring", to)
			}
		}
	}
	marked.Store(1)
	ringer.sendBell(ringer.peer(0))
	awaitAnswer("a bell")
	marked.Store(1)
	ringer.Disconnect()
	awaitAnswer("the process that made it")
}

var target = make([]byte, 2*maxCopy+1)

func TestSingleCopy(t *testing.T) {
	h := Of(open(t, plain, plain)[0])
	if !h.SingleCopy(h.job.Process) {
		testenv.Missing(t, "the kernel denies process_vm_readv")
	}
	data, back := bytes.Repeat([]byte{1, 2, 3}, len(target))[:len(target)], make([]byte, len(target))
	var source Source
	source.Set(data)
	must(t, h.WriteTo(1, raw.Address(target), data, &source))
	source.Set(back)
	if source.Revoke(); h.WriteTo(1, raw.Address(target), back, &source) == nil || h.Stopped(1) {
		t.Error("a revoked write succeeded, or a running process counts as stopped")
	}
	must(t, h.ReadFrom(1, raw.Address(target), back))
	if !bytes.Equal(target, data) || !bytes.Equal(back, data) || h.ReadFrom(1, 0, back) == nil {
		t.Error("a copy went wrong, or one from address 0 succeeded")
	}
}

func TestOnlyTheJobGetsMemory(t *testing.T) {
	h := Of(open(t, plain, plain)[0])
	s, err := h.Create(1)
	must(t, err)
	defer s.Close()
	for _, secret := range []string{"secret", "another"} {
		caller := &Host{job: &xdev.Job{ID: h.job.ID, Secret: []byte(secret)}}
		socket, err := net.DialUnix("unixpacket", nil, h.address(0))
		must(t, err)
		c, err := caller.newConn(t.Context(), socket)
		must(t, err)
		if call, _, err := caller.party().Greet(c, caller.job.Secret); err == nil {
			_, err = call.Commit()
			must(t, err)
		}
		_ = c.send(request{wantSegment, s.Name().ID}) // the answer shows what came of it
		_, file, err := c.receiveFile()
		if file.Close(); (err == nil) != (secret == "secret") {
			t.Errorf("a caller with the secret %q got %v", secret, err)
		}
		c.close()
	}
}

func TestCloseLeavesNothing(t *testing.T) {
	count := func() int {
		maps, err := os.ReadFile("/proc/self/maps")
		must(t, err)
		files, err := os.ReadDir("/proc/self/fd")
		must(t, err)
		return bytes.Count(maps, []byte("memfd:mpj")) + len(files)
	}
	cycle := func() {
		processes := open(t, plain, plain)
		Of(processes[0]).Announce(1)
		for _, p := range processes {
			p.Close()
		}
	}
	cycle() // Go opens its poller once
	before := count()
	if cycle(); count() > before {
		t.Errorf("%d descriptors and mappings became %d", before, count())
	}
}
