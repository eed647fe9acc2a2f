package ipcdev

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/testenv"
	"github.com/mpjgo/mpj/xdev"
)

// The tests here run real processes: this binary again, with a role in roleVariable.
const roleVariable = "IPCDEV_TEST_ROLE"

// A role is what one process of a job of two does.
type role struct {
	ID      uuid.UUID
	Process int
	Size    int
	Strided bool
	Rounds  int
	Deny    string // the single copy is denied "before" the device opens, or "after"
	Stall   bool   // after the rounds, process 0 is stopped in a single copy
}

func TestMain(m *testing.M) {
	var r role
	if json.Unmarshal([]byte(os.Getenv(roleVariable)), &r) != nil {
		os.Exit(m.Run())
	}
	fmt.Println(r.play())
}

// play exchanges cards through its standard streams, and then messages with its peer.
func (r role) play() error {
	input := json.NewDecoder(os.Stdin)
	if err := r.denyIf("before"); err != nil {
		return err
	}
	p, err := xdev.Open(&xdev.Job{
		ID: r.ID, Secret: r.ID[:], Starts: []int{0, 1, 2}, Process: r.Process,
		Exchange: func(card []byte) (cards [][]byte, err error) {
			err = errors.Join(json.NewEncoder(os.Stdout).Encode(card), input.Decode(&cards))
			return cards, err
		},
	}, Open)
	if err != nil {
		return err
	}
	defer p.Close()
	if err := r.denyIf("after"); err != nil {
		return err
	}
	e, peer := p.Endpoint(r.Process), 1-r.Process
	data := [2][]byte{filled(r.Size, 0), filled(r.Size, 1)}
	for round := range r.Rounds {
		out, in := xdev.Contiguous(data[round%2]), xdev.Contiguous(make([]byte, r.Size))
		if r.Strided { // every block follows the last, so the bytes are the same
			one, _ := datatype.Of[byte]()
			out.Layout, _ = datatype.Vector(r.Size/4, 4, 4, one)
		}
		recv, send := irecv(e, peer, in), isend(e, peer, out)
		if err := recv.Wait(nil); err != nil {
			return err
		}
		if !bytes.Equal(in.Data, out.Data) {
			return errors.New("a message arrived changed")
		}
		if err := send.Wait(nil); err != nil {
			return err
		}
		if round == 0 {
			fmt.Println("running")
		}
	}
	l := linkOf(e)
	if r.Stall {
		return []func(*link, *xdev.Endpoint, *json.Decoder) error{stopBeforeWriting, giveUpOnTheSender}[r.Process](l, e, input)
	}
	l.mu.Lock()
	fmt.Println("ring only:", l.ringOnly)
	l.mu.Unlock()
	return input.Decode(new(any)) // the peer may still need this process
}

const stalledSize = 1 << 20

// stopBeforeWriting is stopped between its last look at the receiver and the system call.
func stopBeforeWriting(l *link, e *xdev.Endpoint, input *json.Decoder) (err error) {
	defer lockReader(l)()
	isend(e, 1, xdev.Contiguous(filled(stalledSize, 1)))
	for ; l.sharing == nil && err == nil; runtime.Gosched() {
		_, err = l.receive()
	}
	if err != nil || !l.announceWrite(l.sharing.buffer) {
		return errors.Join(err, errors.New("the copy did not begin"))
	}
	runtime.LockOSThread()
	if err := unix.Tgkill(os.Getpid(), unix.Gettid(), unix.SIGSTOP); err != nil {
		return err
	}
	fmt.Println("wrote:", l.device.host.WriteTo(1, l.sharing.address, l.sharing.buffer, &l.outCopy.source) == nil)
	return input.Decode(new(any))
}

// giveUpOnTheSender takes the sender for dead, and checks its buffer when told to.
func giveUpOnTheSender(l *link, e *xdev.Endpoint, input *json.Decoder) error {
	if err := e.Probe(&xdev.Probe{}, nil); err != nil {
		return err
	}
	unlock, room := lockReader(l), make([]byte, stalledSize)
	recv := irecv(e, 0, xdev.Contiguous(room))
	for l.inCopy.copying.Load() == 0 {
		runtime.Gosched()
	}
	l.copying.Store(false) // so that this side does not finish the copy
	unlock()
	l.device.drop(0)
	fmt.Println(recv.Wait(nil))
	if err := input.Decode(new(any)); err != nil || !bytes.Equal(room, make([]byte, stalledSize)) {
		return errors.Join(err, errors.New("the buffer changed after its receive had failed"))
	}
	return nil
}

// denyIf makes process_vm_readv and process_vm_writev fail, as a container's profile may.
func (r role) denyIf(when string) error {
	if r.Deny != when {
		return nil
	}
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_PROCESS_VM_READV, Jt: 2},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_PROCESS_VM_WRITEV, Jt: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return errno
	}
	return nil
}

type child struct {
	*exec.Cmd
	input  io.Writer
	output *bufio.Scanner
}

func (c *child) line() string {
	c.output.Scan()
	return c.output.Text()
}

// launch starts a job, and returns once both processes have exchanged a message.
func launch(t *testing.T, roles [2]role) (children [2]*child) {
	t.Helper()
	id := uuid.New()
	var cards [2]json.RawMessage
	for i, r := range roles {
		r.ID, r.Process = id, i
		text, _ := json.Marshal(r)
		cmd := exec.Command(os.Args[0])
		cmd.Env, cmd.Stderr = append(os.Environ(), roleVariable+"="+string(text), "GORACE=atexit_sleep_ms=0"), os.Stderr
		input, _ := cmd.StdinPipe()
		output, _ := cmd.StdoutPipe()
		must(t, cmd.Start())
		watchdog := time.AfterFunc(patience, func() { _ = cmd.Process.Kill() })
		t.Cleanup(func() {
			watchdog.Stop()
			_ = cmd.Process.Kill()
			_ = cmd.Wait() // the test has read what it said
		})
		children[i] = &child{cmd, input, bufio.NewScanner(output)}
	}
	for i, c := range children {
		cards[i] = json.RawMessage(c.line())
	}
	for _, c := range children {
		must(t, json.NewEncoder(c.input).Encode(cards))
	}
	for i, c := range children {
		if line := c.line(); line != "running" {
			t.Fatalf("process %d says %q", i, line)
		}
	}
	return children
}

func TestKilledPeerIsNamed(t *testing.T) {
	random, runs := rand.New(rand.NewPCG(1, 2)), 1
	if testenv.IsLong() {
		runs = 20
	}
	for _, r := range []role{{Size: 8}, {Size: 100 << 10}, {Size: 4 << 20}, {Size: 1 << 20, Strided: true}, {Size: 1 << 20, Deny: "before"}} {
		for r.Rounds = math.MaxInt; r.Rounds > math.MaxInt-runs; r.Rounds-- {
			children, victim := launch(t, [2]role{r, r}), random.IntN(2)
			time.Sleep(time.Duration(random.Int64N(int64(5 * time.Millisecond))))
			must(t, children[victim].Process.Kill())
			want := fmt.Sprintf("process failed: process %d (rank %[1]d): ", victim)
			if line := children[1-victim].line(); !strings.HasPrefix(line, want) {
				t.Errorf("%+v: the survivor says %q, not %q", r, line, want)
			}
		}
	}
}

func TestDeniedSingleCopyUsesTheRing(t *testing.T) {
	for _, deny := range [][2]string{{"", ""}, {"before", ""}, {"", "before"}, {"after", "after"}, {"after", ""}} {
		r := role{Size: 2<<20 + 3, Rounds: 4}
		roles := [2]role{r, r}
		roles[0].Deny, roles[1].Deny = deny[0], deny[1]
		if deny == [2]string{} {
			needSingleCopy(t, pair(t)[0])
		}
		for i, c := range launch(t, roles) {
			line, want := c.line(), "ring only: "
			if deny != [2]string{"after", ""} { // then it depends on who claims which piece
				want += strconv.FormatBool(deny != [2]string{})
			}
			if !strings.HasPrefix(line, want) {
				t.Errorf("denied %q: process %d says %q, not %q", deny, i, line, want)
			}
		}
	}
}

func TestStoppedSenderLeavesAFailedReceiveAlone(t *testing.T) {
	needSingleCopy(t, pair(t)[0])
	r := role{Size: 8, Rounds: 1, Stall: true}
	children := launch(t, [2]role{r, r})
	expect := func(process int, want string) {
		t.Helper()
		if line := children[process].line(); line != want {
			t.Fatalf("process %d says %q, not %q", process, line, want)
		}
	}
	expect(1, xdev.ErrProcFailed.Error())
	must(t, children[0].Process.Signal(unix.SIGCONT))
	expect(0, "wrote: false")
	fmt.Fprintln(children[1].input, "null")
	expect(1, "<nil>")
}

// The sender's buffer is mostly untouched pages, so the test needs 4 GiB and not 8.
func TestOver4GiB(t *testing.T) {
	testenv.Long(t)
	const size, step = min(4<<30+5, math.MaxInt), 1<<20 + 1
	memory := func() []byte {
		data, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
		must(t, err)
		t.Cleanup(func() { must(t, unix.Munmap(data)) })
		return data
	}
	data, room := memory(), memory()
	for _, ringOnly := range []bool{false, true} {
		for at := size - 1; at >= 0; at -= step {
			data[at] += byte(at/step%100 + 1)
		}
		ranks := pair(t)
		l := linkOf(ranks[1])
		l.mu.Lock()
		l.ringOnly = l.ringOnly || ringOnly
		l.mu.Unlock()
		recv, send := irecv(ranks[1], 0, xdev.Contiguous(room)), isend(ranks[0], 1, xdev.Contiguous(data))
		if must(t, errors.Join(recv.Wait(nil), send.Wait(nil))); !bytes.Equal(data, room) {
			t.Errorf("ring only %v: the message arrived changed", ringOnly)
		}
	}
}
