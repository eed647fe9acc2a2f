package check

import (
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"sync"
	"testing"

	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/semantics/coll"
	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/internal/semantics/rma"
	"github.com/mpjgo/mpj/smpdev"
	"github.com/mpjgo/mpj/xdev"
)

var byteType, _ = datatype.TypeOf[byte]()

// findings runs body on checked ranks, and returns all that they report. The first report fails the job.
func findings(t *testing.T, ranks int, body func(c *core.Comm)) (all error) {
	t.Helper()
	p, err := xdev.Open(&xdev.Job{Starts: []int{0, ranks}, EagerLimit: -1}, smpdev.Open)
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	var mu sync.Mutex
	report := func(err error) {
		mu.Lock()
		all = errors.Join(all, err)
		mu.Unlock()
		p.Fail(err)
	}
	var wg sync.WaitGroup
	for _, e := range p.Endpoints() {
		wg.Go(func() {
			r := &core.Rank{Endpoint: e}
			r.Attach(New(r, nil, report))
			if err := r.Run(func(c *core.Comm) error { body(c); return nil }); err != nil {
				report(err)
			}
		})
	}
	wg.Wait()
	return all
}

func transfer(name string, m core.Mode, data []byte) *core.Transfer {
	return &core.Transfer{Call: core.Call{Name: name}, Mode: m, Type: byteType, Buffer: xdev.Contiguous(data)}
}

// These are calls of a rank with itself. A checker reports their errors.
func isend(c *core.Comm, data []byte) *core.Request { return c.Isend(byteType, data, 0, 0) }
func irecv(c *core.Comm, into []byte) *core.Request { return c.Irecv(byteType, into, 0, 0) }
func wait(reqs ...*core.Request)                    { _ = core.Requests(reqs).WaitAll() }

func give(c *core.Comm, data []byte) {
	r, t := irecv(c, make([]byte, len(data))), transfer("Give to", core.Standard, data)
	t.Given = true
	_, _ = c.Do(t)
	wait(r)
}

func bcast(c *core.Comm, root, size int) {
	_ = c.Run("Bcast", &coll.Args{Kind: coll.Bcast, Root: root, Type: byteType, Size: size, Recv: xdev.Contiguous(make([]byte, size))}, nil, nil)
}

func TestRules(t *testing.T) {
	for name, test := range map[string]struct {
		ranks int
		want  string // empty for a correct program
		body  func(c *core.Comm, data []byte)
	}{
		"adjacent buffers": {1, "", func(c *core.Comm, data []byte) { wait(irecv(c, data[:4]), isend(c, data[4:8])) }},
		"two sends of one buffer": {1, "", func(c *core.Comm, data []byte) {
			wait(isend(c, data[:4]), isend(c, data[:4]), irecv(c, data[4:8]), irecv(c, data[8:12]))
		}},
		"reuse after the wait": {1, "", func(c *core.Comm, data []byte) {
			wait(irecv(c, data[:4]), isend(c, data[4:8]))
			data[4]++
			wait(irecv(c, data[4:8]), isend(c, data[:4]))
		}},
		"one byte in common": {1, `Isend to 0.* sends memory that the pending Irecv from 0.* receives into`, func(c *core.Comm, data []byte) {
			wait(irecv(c, data[:4]), isend(c, data[3:7]))
		}},
		"change while pending": {1, `the buffer of Isend to 0.* was changed`, func(c *core.Comm, data []byte) {
			r := c.Initiate(transfer("Isend to", core.Synchronous, data[:4]))
			data[3]++
			wait(irecv(c, data[4:8]), r)
		}},
		"leaked requests": {1, `leaked the request of Irecv from 0.*, and 1 more`, func(c *core.Comm, data []byte) {
			irecv(c, data[:4])
			isend(c, data[4:8])
		}},
		"ignored error":      {1, `invalid rank`, func(c *core.Comm, _ []byte) { _ = c.Send(byteType, nil, 1, 0) }},
		"ignored truncation": {1, `Irecv from 0.*message has 4 uint8, buffer holds 1`, func(c *core.Comm, data []byte) { wait(irecv(c, data[:1]), isend(c, data[4:8])) }},
		"gift left alone":    {1, "", give},
		"gift changed": {1, `changed after it was given up`, func(c *core.Comm, data []byte) {
			give(c, data)
			data[0]++
		}},
		"gift sent": {1, `sends memory that Give to 0.* has given up`, func(c *core.Comm, data []byte) {
			give(c, data)
			wait(isend(c, data[:1]), irecv(c, make([]byte, 1)))
		}},
		"same collective": {3, "", func(c *core.Comm, _ []byte) { bcast(c, 1, 4) }},
		"other root":      {2, `in their root\n.*with root \d\n.*with root \d`, func(c *core.Comm, _ []byte) { bcast(c, c.Rank(), 4) }},
		"other count":     {3, `(?s)in their count.*with 5 elements`, func(c *core.Comm, _ []byte) { bcast(c, 0, 4+c.Rank()/2) }},
		"other order": {2, `in their order`, func(c *core.Comm, _ []byte) {
			if c.Rank() == 0 {
				_ = c.Barrier()
			}
			bcast(c, 0, 4)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			err := findings(t, test.ranks, func(c *core.Comm) { test.body(c, make([]byte, 16)) })
			if (err == nil) != (test.want == "") || !regexp.MustCompile(test.want).MatchString(fmt.Sprint(err)) {
				t.Errorf("got %v, want %q", err, test.want)
			}
		})
	}
}

func TestFindingNamesTheProgramsLine(t *testing.T) {
	var line int
	err := findings(t, 1, func(c *core.Comm) {
		_, _, line, _ = runtime.Caller(0)
		c.Irecv(byteType, nil, 0, 0)
	})
	if want := fmt.Sprintf(`at \S+/check_test.go:%d;`, line+1); !regexp.MustCompile(want).MatchString(fmt.Sprint(err)) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestLentBufferMayChangeOnlyOnceItsTargetIsCompleted(t *testing.T) {
	for completed, wantReport := range map[int]bool{1: false, rma.Everyone: false, 2: true} {
		var reported error
		o, w, data := New(new(core.Rank), nil, func(err error) { reported = err }), new(core.Win), make([]byte, 4)
		o.Lent(w, "Put", 1, xdev.Contiguous(data))
		o.Completing(w, completed)
		data[0]++
		if o.Completing(w, rma.Everyone); errors.Is(reported, core.ErrBuffer) != wantReport {
			t.Errorf("after completing target %d: got %v", completed, reported)
		}
	}
}

// The index files a claim by its size and its start, so every pair of sizes and places must still meet.
func TestIndexFindsEveryOverlap(t *testing.T) {
	memory := make([]byte, 40)
	var all [][2]int
	for from := range memory {
		for to := from + 1; to <= len(memory); to += 3 {
			all = append(all, [2]int{from, to})
		}
	}
	claimOf := func(r [2]int) *claim { return &claim{buffer: xdev.Contiguous(memory[r[0]:r[1]])} }
	var index claims
	for _, a := range all {
		held := claimOf(a)
		index.add(held)
		for _, b := range all {
			if got, want := index.conflict(claimOf(b)) != nil, a[0] < b[1] && b[0] < a[1]; got != want {
				t.Fatalf("%v and %v: conflict is %v", a, b, got)
			}
		}
		index.remove(held)
	}
}
