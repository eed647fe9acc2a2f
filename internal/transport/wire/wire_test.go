package wire_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/mpjgo/mpj/internal/transport/wire"
	"github.com/mpjgo/mpj/xdev"
	"github.com/mpjgo/mpj/xdev/devtest"
)

var small = wire.Sizes{Head: 512, Inline: 200, Chunk: 50000}

// A shredder is a transport in memory that cuts its streams at random places.
type shredder struct {
	device *wire.Device
	others *sync.Map // shredders, by process id
	wake   chan struct{}
	tap    func([]byte) // sees what is sent

	writing sync.Mutex
	reading sync.Mutex
	mu      sync.Mutex // guards inbound
	inbound map[int][]byte
	random  *rand.Rand
}

func shredded(others *sync.Map, tap func([]byte)) xdev.Opener {
	return func(p *xdev.Process) (xdev.Device, error) {
		return wire.Open(p, small, func(d *wire.Device) (wire.Transport, error) {
			s := &shredder{device: d, others: others, wake: make(chan struct{}, 1), tap: tap, random: rand.New(rand.NewPCG(1, 2))}
			others.Store(d.Job().ProcessID(d.Job().Process), s)
			return s, nil
		})
	}
}

func (s *shredder) Flush(l *wire.Link) {
	s.writing.Lock()
	defer s.writing.Unlock()
	job := s.device.Job()
	other, ok := s.others.Load(job.ProcessID(l.Peer()))
	for b := l.Take(); b != nil; b = l.Take() {
		if s.tap != nil {
			s.tap(append(bytes.Clone(b.Head), b.Body...))
		}
		if ok {
			other.(*shredder).push(job.Process, b.Head, b.Body)
		}
		b.Done()
	}
}

func (s *shredder) push(from int, head, body []byte) {
	s.mu.Lock()
	if s.inbound == nil {
		s.inbound = make(map[int][]byte)
	}
	s.inbound[from] = append(append(s.inbound[from], head...), body...)
	s.mu.Unlock()
	s.Wake()
}

func (s *shredder) Poll() bool {
	s.reading.Lock()
	defer s.reading.Unlock()
	s.mu.Lock()
	inbound := s.inbound
	s.inbound = nil
	s.mu.Unlock()
	for from, stream := range inbound {
		for l := s.device.Peer(from); len(stream) > 0; {
			n := min(len(stream), 1+s.random.IntN(1<<s.random.IntN(17)))
			if want := l.Want(); want != nil && n%2 == 0 {
				n = copy(want, stream[:n])
				l.Got(n)
			} else {
				l.Consume(stream[:n])
			}
			stream = stream[n:]
		}
	}
	return len(inbound) > 0
}

func (s *shredder) Sleep()       { <-s.wake }
func (s *shredder) Close() error { return nil }

func (*shredder) Drop(int) {}
func (s *shredder) Wake() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func TestConformanceWithStreamsCutAnywhere(t *testing.T) {
	devtest.Run(t, func(s devtest.Settings, body func(*xdev.Endpoint) error) error {
		return devtest.InProcess(shredded(new(sync.Map), nil), devtest.OnePerProcess)(s, body)
	})
}

// busyProcess returns one process of two, with a receive and two sends to the other under way.
func busyProcess(t testing.TB, process int, tap func([]byte)) (*xdev.Process, *shredder, []*xdev.Request) {
	var shredders sync.Map
	p, err := xdev.Open(&xdev.Job{Starts: []int{0, 1, 2}, Process: process, Budget: 1 << 20}, shredded(&shredders, tap))
	if err != nil {
		t.Fatal(err)
	}
	e := p.Endpoints()[0]
	reqs := []*xdev.Request{e.NewRequest(), e.NewRequest(), e.NewRequest()}
	for i, r := range reqs {
		r.Peer, r.Sync, r.Buffer = 1-process, i == 1, xdev.Contiguous(make([]byte, 64))
	}
	e.Recv(reqs[0])
	e.Send(reqs[1])
	e.Send(reqs[2])
	s, _ := shredders.Load(p.Job().ProcessID(process))
	return p, s.(*shredder), reqs
}

// FuzzConsume checks that no stream crashes a process, overdraws its budget or strands a request.
func FuzzConsume(f *testing.F) {
	var seed []byte
	p, _, _ := busyProcess(f, 1, func(sent []byte) { seed = append(seed, sent...) })
	p.Close()
	f.Add(seed)
	for _, kind := range []byte{0, 1, 2, 3, 4, 5, 6, 7, 0x80, 0x81, 0x82} {
		frame := make([]byte, wire.HeaderSize+8)
		frame[0], frame[12], frame[48], frame[59] = kind, 1, 8, 0x10 // from rank 1, about the first request to send
		f.Add(append(bytes.Clone(seed), frame...))
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		p, s, reqs := busyProcess(t, 0, nil)
		s.push(1, stream, nil)
		p.Device().Poll(0, true)
		if err := p.Err(); err != nil && !errors.Is(err, xdev.ErrProcFailed) {
			t.Errorf("the process failed with %v", err)
		}
		if free := p.Budget().Free(); free < 0 {
			t.Errorf("the budget is overdrawn by %d bytes", -free)
		}
		p.Close()
		for i, r := range reqs {
			if !r.Done() {
				t.Errorf("request %d outlived its process", i)
			}
		}
	})
}

// A watchful transport reports its first Sleep and any Wake, and sleeps until the test is over.
type watchful struct {
	shredder
	asleep, woken chan struct{}
	over          <-chan struct{}
	once          sync.Once
}

func (w *watchful) Sleep() {
	w.once.Do(func() { close(w.asleep) })
	<-w.over
}

func (w *watchful) Wake() {
	select {
	case w.woken <- struct{}{}:
	default:
	}
}

// Otherwise Go's scheduler may have no thread that would hear the alarm.
func TestSettingTheAlarmWakesASleepingReader(t *testing.T) {
	w := &watchful{asleep: make(chan struct{}), woken: make(chan struct{}, 1)}
	p, err := xdev.Open(&xdev.Job{Starts: []int{0, 1, 2}}, func(p *xdev.Process) (xdev.Device, error) {
		return wire.Open(p, small, func(d *wire.Device) (wire.Transport, error) {
			w.device, w.others, w.over = d, new(sync.Map), t.Context().Done()
			return w, nil
		})
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = p.Close() })
	<-w.asleep
	r := p.Endpoint(0).NewRequest()
	r.Peer, r.Sync, r.More = 1, true, true
	if p.Endpoint(0).Send(r); len(w.woken) == 0 {
		t.Error("the reader sleeps on")
	}
}
