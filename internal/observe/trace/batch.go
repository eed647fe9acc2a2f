// Package trace records what a process's ranks do, and sends it to mpjrun in
// batches. Every program links it; package profile, which only mpjrun links,
// turns the batches into a trace and a report.
//
// Times are nanoseconds on the recording process's [Now]. Ranks are the job's.
package trace

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
)

// Settings say what a job records.
type Settings struct {
	// Calls is how many calls the founders together may put on the timeline. A newcomer's
	// rank may add its share of that, among all ranks so far. Totals have no limit.
	Calls int64 `json:"calls,omitempty"`
	// BinWidth is how many ranks share a bin of Traffic. It stays the same when the job grows.
	BinWidth int `json:"binWidth"`
	// CPU asks each process for a CPU profile. OnlyCPU leaves the calls unobserved.
	CPU     bool `json:"cpu,omitempty"`
	OnlyCPU bool `json:"onlyCPU,omitempty"`
	// Dir takes a file of batches from each process, if they have no link to mpjrun.
	Dir []byte `json:"dir,omitempty"`
}

const (
	// NoPeer is the peer of a call that has none, or not yet.
	NoPeer = -1
	// SizeClasses counts the classes of size. A size's class is its length in bits.
	SizeClasses = 64
	// MaxBins bounds the side of the traffic matrix. More ranks share rows and columns.
	MaxBins = 256
)

// BinWidth returns how many ranks share a row of the traffic matrix, in a job that starts with so many.
func BinWidth(ranks int) int { return (ranks + MaxBins - 1) / MaxBins }

// A Batch is what has happened in a process since its last one.
type Batch struct {
	Host    string
	Clock   string // equal in processes whose Now is the same clock
	Now     int64
	Wall    int64 // the time of day at Now, in Unix nanoseconds
	Samples []Sample
	Ranks   []Activity // of those that did anything
	Profile []byte     // the process's CPU profile, in one batch at its end
}

// A Sample compares a process's clock with mpjrun's, by one round trip.
type Sample struct {
	At     int64
	Offset int64 // what to add to get mpjrun's time
	Error  int64 // Offset is off by no more
}

// An Activity is one rank's part of a Batch.
type Activity struct {
	Rank int
	State

	Totals   []Total // Call.Label is an index of these
	Traffic  []Traffic
	Fetched  []Traffic // what it read from other ranks' windows
	Sizes    []SizeCount
	Calls    []Call
	Messages []Message
}

// State is where a rank stands. Each replaces the one before.
type State struct {
	Began, Ended int64 // of its body; zero until then
	Cut          int64 // when the timeline's limit stopped it; zero if it has not
	Busy         int64 // time with at least one goroutine in a call, up to BusySince
	BusySince    int64 // meaningful if Open is not empty
	Open         []OpenCall
}

// A Label names a call, its communicator, and the file and line where the program made it.
type Label struct {
	Call, Comm, Place string
	Region            bool // Call is the name of a region
}

// A Total sums calls.
type Total struct {
	Label
	Count, Time, Bytes int64
	Busy               int64 // of a region: the part of Time in which its rank was in a call
}

// Traffic sums what a rank addressed to the ranks of one bin.
type Traffic struct {
	Bin             int32
	Messages, Bytes int64
}

// A SizeCount counts the messages and the collective calls of one class of size.
type SizeCount struct {
	Class                 uint8
	Messages, Collectives int64
}

// A Call is an interval of a rank's timeline. Those in one lane do not overlap.
// Regions number their lanes apart from calls.
type Call struct {
	Start, End  int64
	Tag, Bytes  int64
	Label, Lane int32
	Peer        int32
	Completion  bool // it is no call, but the moment when a non-blocking receive was found done
}

// An OpenCall has not returned. Its Call.Label means nothing.
type OpenCall struct {
	Call Call
	Name Label
	Busy int64 // as in Total
}

// A Side says what a rank did with a message.
type Side uint8

// The sides. Withdrawn takes back the Sent that was posted at the same time.
const (
	Sent Side = iota
	Withdrawn
	Received
)

// A Message is one end of a point-to-point message.
type Message struct {
	Posted, At int64 // when the operation began, and a time inside the Call that the end belongs to
	Context    uint64
	Tag        int64
	Peer, Lane int32
	Side       Side
}

// On the wire a batch is a stamp, the time when it left, and then its gob. The
// reply is that stamp and mpjrun's time.
const stampSize = 8

func (b *Batch) encode() (data []byte, stamp int64) {
	buf := bytes.NewBuffer(make([]byte, stampSize, 4<<10))
	_ = gob.NewEncoder(buf).Encode(b) // every field has a type that gob takes
	stamp = Now()
	binary.BigEndian.PutUint64(buf.Bytes(), uint64(stamp))
	return buf.Bytes(), stamp
}

// Decode returns the batch that a process sent as data.
func Decode(data []byte) (*Batch, error) {
	if len(data) < stampSize {
		return nil, errors.New("the batch is cut short")
	}
	b := new(Batch)
	return b, gob.NewDecoder(bytes.NewReader(data[stampSize:])).Decode(b)
}

// Reply returns the answer to a batch that has just come.
func Reply(data []byte) []byte {
	reply := make([]byte, stampSize, 2*stampSize)
	copy(reply, data)
	return binary.BigEndian.AppendUint64(reply, uint64(Now()))
}
