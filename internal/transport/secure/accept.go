package secure

import (
	"container/list"
	"context"
	"errors"
	"net"
	"sync"
	"time"
)

// spareCallers is how many unproven connections are kept beyond those that are expected.
const spareCallers = 256

// Accept calls serve on a goroutine for each connection to l, until l is closed or ctx ends, and then waits for those calls.
//
// serve calls keep once the caller has proved itself, and owns the connection if that returns true.
// Any other is closed when serve returns or ctx ends. So is the oldest when too many
// are unproven, which keeps silent ones from locking the expected callers out.
func Accept(ctx context.Context, l net.Listener, expected int, serve func(socket net.Conn, keep func() bool)) {
	var (
		serving  sync.WaitGroup
		mu       sync.Mutex // guards unproven
		unproven list.List  // of net.Conn, oldest first; a removed element holds nil
	)
	remove := func(e *list.Element) (socket net.Conn, ok bool) {
		socket, ok = unproven.Remove(e).(net.Conn)
		e.Value = nil
		return socket, ok
	}
	defer serving.Wait()
	defer context.AfterFunc(ctx, func() { l.Close() })()
	for {
		socket, err := l.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		mu.Lock()
		if oldest := unproven.Front(); oldest != nil && (err != nil || unproven.Len() >= expected+spareCallers) {
			dropped, _ := remove(oldest)
			dropped.Close()
		}
		if err != nil { // out of descriptors, most likely; a caller reports it if that lasts
			mu.Unlock()
			time.Sleep(10 * time.Millisecond)
			continue
		}
		entry := unproven.PushBack(socket)
		mu.Unlock()
		serving.Go(func() {
			stop := context.AfterFunc(ctx, func() { socket.Close() })
			keep := sync.OnceValue(func() bool {
				mu.Lock()
				defer mu.Unlock()
				_, waiting := remove(entry)
				return stop() && waiting
			})
			kept := false
			serve(socket, func() bool { kept = keep(); return kept })
			if !kept {
				keep()
				socket.Close()
			}
		})
	}
}
