// Package pmix is a client of OpenPMIx's server, by which Open MPI's mpirun and
// Slurm's srun let the processes that they start trade values.
// protocol_doc.go describes the part of the protocol that it uses.
package pmix

import (
	"cmp"
	"errors"
	"fmt"
	"math"
)

const (
	commandJobInfo byte = iota
	commandAbort
	commandCommit
	commandFence
	commandGet
	commandFinalize
)

const (
	scopeLocal  = 1 // for processes on this host
	scopeRemote = 2 // for those on others
	// everyRank stands for all the processes of a job.
	everyRank = math.MaxUint32 - 1
)

// A Client is one process's connection to its launcher. Calls may overlap, and have no time limit.
type Client struct {
	server
	conn *conn
}

// Open connects to the server that the environment names. It returns this
// process's index, and the job's count, which is at most limit.
func Open(getenv func(string) string, limit int) (c *Client, index, count int, err error) {
	c = new(Client)
	if c.server, err = findServer(getenv); err != nil {
		return nil, 0, 0, err
	}
	if c.conn, err = dial(c.server); err != nil {
		return nil, 0, 0, fmt.Errorf("PMIx connect to %v: %w", c.address, err)
	}
	if count, err = c.jobSize(limit); err != nil {
		c.conn.socket.Close()
		return nil, 0, 0, fmt.Errorf("PMIx job size: %w", err)
	}
	return c, int(c.rank), count, nil
}

func (c *Client) jobSize(limit int) (int, error) {
	reply, err := c.conn.call(c.request(commandJobInfo).data)
	d := decoder{c.encoding, reply, err}
	size := d.seek("pmix.job.size", typeUint32).unsigned(4)
	if d.err == nil && (size <= uint64(c.rank) || size > uint64(limit)) {
		return 0, fmt.Errorf("the launcher calls this process %d of %d, and a job has at most %d", c.rank, size, limit)
	}
	return int(size), d.err
}

func (c *Client) request(command byte) *encoder {
	return (&encoder{encoding: c.encoding}).item(typeCommand).raw(command)
}

// call sends a request, and returns what follows the status in its reply.
func (c *Client) call(name string, request *encoder) (*decoder, error) {
	reply, err := c.conn.call(request.data)
	d := &decoder{c.encoding, reply, err}
	if status := d.status(); d.err != nil || status != 0 {
		return nil, fmt.Errorf("PMIx %s: %w", name, cmp.Or(d.err, refusal(status)))
	}
	return d, nil
}

// Put publishes a value and commits it. Others can get it after the next Barrier.
func (c *Client) Put(key string, value []byte) error {
	pair := (&encoder{encoding: c.encoding}).key(key, typeByteObject).bytes(value)
	r := c.request(commandCommit)
	for _, scope := range []byte{scopeLocal, scopeRemote} {
		r.item(typeScope).raw(scope)
		r.item(typeBuffer).raw(c.encoding.bufferType()).bytes(pair.data)
	}
	_, err := c.call("commit", r)
	return err
}

// Barrier waits for every process of the job, and brings what they have Put to this host.
func (c *Client) Barrier() error {
	r := c.request(commandFence)
	r.item(typeSize).size(1)
	r.item(typeProc).string(c.namespace).uint32(everyRank)
	r.item(typeSize).size(1)
	r.item(typeInfo).string("pmix.collect").uint32(0).dataType(typeBool).raw(1)
	_, err := c.call("fence", r)
	return err
}

// Get returns the value that a process has Put.
func (c *Client) Get(process int, key string) ([]byte, error) {
	r := c.request(commandGet)
	r.item(typeString).string(c.namespace)
	r.item(typeRank).uint32(uint32(process))
	r.item(typeSize).size(0)
	r.item(typeString).string(key)
	d, err := c.call("get", r)
	if err != nil {
		return nil, err
	}
	reply := d.data
	value := d.seek(key, typeByteObject).bytes()
	if errors.Is(d.err, errNoKey) && !c.encoding.varints {
		// OpenPMIx 5 sends a value from another host in its own encoding, whichever the client chose.
		d = &decoder{encoding: encoding{varints: true, described: c.encoding.described}, data: reply}
		value = d.seek(key, typeByteObject).bytes()
	}
	if d.err != nil {
		return nil, fmt.Errorf("PMIx get of %s from process %d: %w", key, process, d.err)
	}
	return value, nil
}

// Finalize tells the launcher that this process may now exit.
func (c *Client) Finalize() error {
	_, err := c.call("finalize", c.request(commandFinalize))
	return err
}

// Abort asks the launcher to kill the job, and to exit with status.
func (c *Client) Abort(status int) error {
	r := c.request(commandAbort)
	r.item(typeStatus).int32(int32(status))
	r.item(typeString).string("the job has lost a process")
	r.item(typeSize).size(0) // no list of processes means all
	_, err := c.call("abort", r)
	return err
}

// Gone is closed when the connection ends, as it does if the launcher dies.
func (c *Client) Gone() <-chan struct{} { return c.conn.gone }
