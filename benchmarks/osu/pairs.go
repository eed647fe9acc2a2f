package main

import (
	"cmp"
	"errors"
	"io"
	"net"

	"github.com/mpjgo/mpj/mpi"
)

// touchOnly writes and reads a buffer and sends nothing. It shows what touching
// costs in each language.
func touchOnly(t *trial) (float64, error) {
	buf := buffer[byte](t.bytes)
	return t.time(func(i int, _ bool) error {
		stamps.write(buf, i)
		return stamps.check(buf, i)
	})
}

// window returns a buffer for each message in flight: 64, or as many as fill 16 MiB.
func window(bytes int) [][]byte {
	bufs := make([][]byte, max(1, min(64, 16<<20/max(bytes, 1))))
	all := buffer[byte](len(bufs) * bytes)
	for j := range bufs {
		bufs[j] = all[j*bytes:][:bytes]
	}
	return bufs
}

// stream returns the time per message of windows of non-blocking sends: the
// inverse of the message rate, and of the bandwidth.
func stream(t *trial) (float64, error) {
	peer, leads := t.partner()
	bufs := window(t.bytes)
	reqs := make([]*mpi.Request, len(bufs))
	return t.timePairs(len(bufs), func(i int, touch bool) error {
		for j, buf := range bufs {
			if !leads {
				reqs[j] = mpi.Irecv(t.world, buf, peer, 0)
				continue
			}
			if touch {
				stamps.write(buf, i+j)
			}
			reqs[j] = mpi.Isend(t.world, buf, peer, 0)
		}
		if err := mpi.WaitAll(reqs...); err != nil {
			return err
		}
		for j := 0; touch && !leads && j < len(bufs); j++ {
			if err := stamps.check(bufs[j], i+j); err != nil {
				return err
			}
		}
		return t.acknowledge()
	})
}

// bareSocket is stream over a blocking TCP socket on loopback, without MPI.
func bareSocket(t *trial) (float64, error) {
	peer, leads := t.partner()
	if peer == mpi.ProcNull {
		return t.timePairs(1, nil)
	}
	conn, err := connect(t.world, peer, leads)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	bufs, ack := window(t.bytes), []byte{0}
	return t.timePairs(len(bufs), func(i int, touch bool) (err error) {
		for j, buf := range bufs {
			if leads {
				if touch {
					stamps.write(buf, i+j)
				}
				_, err = conn.Write(buf)
			} else if _, err = io.ReadFull(conn, buf); err == nil && touch {
				err = stamps.check(buf, i+j)
			}
			if err != nil {
				return err
			}
		}
		if leads {
			_, err = io.ReadFull(conn, ack)
		} else {
			_, err = conn.Write(ack)
		}
		return err
	})
}

// connect returns a TCP connection with peer: on loopback, unless that is on another host.
func connect(world *mpi.Comm, peer int, dials bool) (*net.TCPConn, error) {
	if dials {
		if err := mpi.SendValue(world, world.ProcessorName(), peer, 0); err != nil {
			return nil, err
		}
		addr, _, err := mpi.RecvValue[net.TCPAddr](world, peer, 0)
		if err != nil {
			return nil, err
		}
		return net.DialTCP("tcp", nil, &addr)
	}
	host, _, err := mpi.RecvValue[string](world, peer, 0)
	if err != nil {
		return nil, err
	}
	ip, err := ownAddress(host == world.ProcessorName())
	if err != nil {
		return nil, err
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: ip})
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	if err := mpi.SendValue(world, *listener.Addr().(*net.TCPAddr), peer, 0); err != nil {
		return nil, err
	}
	return listener.AcceptTCP()
}

// ownAddress returns this host's first IPv4 address on loopback, or its first elsewhere.
func ownAddress(loopback bool) (net.IP, error) {
	addrs, err := net.InterfaceAddrs()
	for _, a := range addrs {
		if n, ok := a.(*net.IPNet); ok && n.IP.To4() != nil && n.IP.IsLoopback() == loopback {
			return n.IP, nil
		}
	}
	return nil, cmp.Or(err, errors.New("this host has no IPv4 address for a bare socket"))
}
