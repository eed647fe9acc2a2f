package mpi_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/mpjgo/mpj/mpi"
)

// A program is rounds of messages, each followed by a collective with random layouts.
// Its ranks are taken modulo the job's size.
type program []round

type round struct {
	Messages   []message
	Seed       uint64 // of each receiver's choices
	Collective laidOutCall
}

type message struct{ Comm, Source, Dest, Tag, Count, Mode int }

var programs = rapid.Custom(func(t *rapid.T) program {
	rank, small := rapid.IntRange(0, 5), rapid.IntRange(0, 2)
	counts := rapid.OneOf(rapid.IntRange(1, 40), rapid.IntRange(1, 40), rapid.IntRange(1, 2000), rapid.SampledFrom([]int{16384, 16385, 40000}))
	messages := rapid.Custom(func(t *rapid.T) message {
		return message{
			small.Draw(t, "comm") % 2, rank.Draw(t, "source"), rank.Draw(t, "dest"),
			small.Draw(t, "tag"), counts.Draw(t, "count"), rapid.IntRange(0, 3).Draw(t, "mode"),
		}
	})
	return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) round {
		return round{rapid.SliceOfN(messages, 10, 60).Draw(t, "messages"), rapid.Uint64().Draw(t, "seed"), laidOutCalls.Draw(t, "collective")}
	}), 1, 4).Draw(t, "rounds")
})

func (p program) run(world *mpi.Comm) {
	// The second communicator's ranks are spread over the processes in turn.
	comms := []*mpi.Comm{world, valueOf(world.Split(0, world.Rank()%2))}
	for i, r := range p {
		var sends []*mpi.Request
		inboxes := []*inbox{{c: comms[0]}, {c: comms[1]}}
		for id, m := range r.Messages {
			c := comms[m.Comm]
			if m.Source %= c.Size(); m.Source == c.Rank() {
				sends = append(sends, m.start(c, id))
			}
			if m.Dest%c.Size() == c.Rank() {
				inboxes[m.Comm].waiting = append(inboxes[m.Comm].waiting, numbered{m, id})
			}
		}
		random := rand.New(rand.NewPCG(r.Seed, uint64(world.Rank())))
		for len(inboxes[0].waiting)+len(inboxes[1].waiting) > 0 {
			inboxes[random.IntN(2)].receiveSome(random)
		}
		noError(mpi.WaitAll(sends...))
		r.Collective.run(comms[i%2])
		expectQuiet(comms[0])
		expectQuiet(comms[1])
	}
}

func (m message) start(c *mpi.Comm, id int) *mpi.Request {
	send := []func(*mpi.Comm, []int, int, int, ...mpi.Option) *mpi.Request{mpi.Isend[int], mpi.Issend[int], mpi.Ibsend[int], mpi.SendInit[int]}[m.Mode]
	r := send(c, series(id<<20, m.Count), m.Dest%c.Size(), m.Tag)
	if m.Mode == 3 {
		noError(r.Start())
	}
	return r
}

type numbered struct {
	message
	id int
}

// An inbox is the model of one rank's matching: the messages that it has yet to
// receive, in the order of sending.
type inbox struct {
	c       *mpi.Comm
	waiting []numbered
}

// take removes the message that a receive gets, if it gets one from source.
func (in *inbox) take(source, tag int) numbered {
	i := slices.IndexFunc(in.waiting, func(m numbered) bool { return m.Source == source && (tag == m.Tag || tag == mpi.AnyTag) })
	if i < 0 {
		panic(fmt.Sprintf("received a message from %d with tag %d, and none is left", source, tag))
	}
	m := in.waiting[i]
	in.waiting = slices.Delete(in.waiting, i, i+1)
	return m
}

// receiveSome posts several receives at once, and checks what each gets. After one
// from AnySource it cannot know what is left, so the rest take anything.
func (in *inbox) receiveSome(random *rand.Rand) {
	var checks []func()
	known := true
	for range min(len(in.waiting), 1+random.IntN(6)) {
		source, tag := mpi.AnySource, mpi.AnyTag
		var want numbered
		if known {
			like := in.waiting[random.IntN(len(in.waiting))]
			if random.IntN(3) > 0 {
				tag = like.Tag
			}
			if known = random.IntN(4) > 0; known {
				source, want = like.Source, in.take(like.Source, tag)
			}
		}
		result := in.post(random.IntN(4), source, tag)
		checks = append(checks, func() {
			got, status := result()
			if source == mpi.AnySource {
				want = in.take(status.Source, tag)
			}
			expect(status, mpi.Status{Source: want.Source, Tag: want.Tag, Count: want.Count})
			expectAll(got, series(want.id<<20, want.Count)...)
		})
	}
	for _, check := range checks {
		check()
	}
}

// post starts a receive in one of four ways, and returns the wait for it.
func (in *inbox) post(way, source, tag int) func() ([]int, mpi.Status) {
	var got []int
	var r *mpi.Request
	switch way {
	case 0:
		got, status, err := mpi.RecvSlice[int](in.c, source, tag)
		return func() ([]int, mpi.Status) { return valueOf(got, err), status }
	case 1:
		status := valueOf(in.c.Probe(source, tag))
		got = blank(status.Count)
		r = mpi.Irecv(in.c, got, status.Source, tag)
	case 2:
		m, status, err := in.c.Mprobe(source, tag)
		got = blank(status.Count)
		r = mpi.Imrecv(valueOf(m, err), got)
	default:
		got = make([]int, 40000)
		r = mpi.Irecv(in.c, got, source, tag)
	}
	return func() ([]int, mpi.Status) {
		status := valueOf(r.Wait())
		return got[:status.Count], status
	}
}

// configs draws a device, a size, and limits that drive sends onto each protocol.
var configs = rapid.Custom(func(t *rapid.T) mpi.Config {
	cfg := rapid.SampledFrom(devices).Draw(t, "device")
	cfg.NP = rapid.IntRange(max(1, cfg.Instances), 6).Draw(t, "np")
	cfg.EagerLimit = rapid.SampledFrom([]int{0, -1, 100}).Draw(t, "eager limit")
	cfg.Budget = rapid.SampledFrom([]int{0, 1, 20000}).Draw(t, "budget")
	return cfg
})

func TestRandomPrograms(t *testing.T) {
	property(t, scaled(40, 150), func(rt *rapid.T) {
		if err := runJob(configs.Draw(rt, "config"), checked(programs.Draw(rt, "program").run)); err != nil {
			rt.Fatal(err)
		}
	})
}

// TestRandomProgramsInProcesses has mpjrun start this test again, as its program.
func TestRandomProgramsInProcesses(t *testing.T) {
	const asRank = "MPI_TEST_AS_RANK"
	if os.Getenv(asRank) != "" {
		var drawn []program
		for seed := range scaled(4, 15) {
			drawn = append(drawn, programs.Example(seed))
		}
		mpi.Main(checked(func(world *mpi.Comm) {
			for _, p := range drawn {
				p.run(world)
			}
			fmt.Fprintln(world.Stdout(), "finished in", os.Getpid())
		}))
	}
	mpjrun := filepath.Join(t.TempDir(), "mpjrun.exe")
	if out, err := exec.Command("go", "build", "-o", mpjrun, "../cmd/mpjrun").CombinedOutput(); err != nil {
		t.Fatalf("building mpjrun: %v\n%s", err, out)
	}
	for flags, processes := range map[string]int{"-dev niodev": 5, "-dev gmdev": 5, "-instances 2": 2, "-instances 3 -net gmdev -psl 0": 3} {
		t.Run(flags, func(t *testing.T) {
			cmd := exec.Command(mpjrun, append(strings.Fields(flags), "-np", "5", valueOf(os.Executable()), "-test.run=^TestRandomProgramsInProcesses$")...)
			cmd.Env = append(os.Environ(), asRank+"=1", "GORACE=atexit_sleep_ms=0")
			out, err := cmd.CombinedOutput()
			lines := slices.DeleteFunc(slices.Sorted(strings.Lines(string(out))), func(s string) bool { return !strings.HasPrefix(s, "finished in") })
			if err != nil || len(lines) != 5 || len(slices.Compact(lines)) != processes {
				t.Fatalf("want 5 ranks to finish in %d processes; got %v:\n%s", processes, err, out)
			}
		})
	}
}
