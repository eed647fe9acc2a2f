package profile

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/mpjgo/mpj/internal/observe/trace"
)

// TraceStart begins every trace.
const TraceStart = `{"displayTimeUnit":"ns","otherData":{"format":"mpj-trace"`

// A chrome writes the Trace Event Format, one event a line. The frequent events
// are put together by hand, since there may be millions.
type chrome struct {
	*Job
	out    *bufio.Writer // keeps the first error
	origin int64
	names  [][2][]byte // by label: the start of a call's event, and of a completion's
	args   [][]byte    // by label: the start of its arguments
}

// WriteTrace writes a finished job as a Chrome trace: a process for each of the
// job's, a thread for each rank, a slice for each call, and a flow for each message.
func (j *Job) WriteTrace(w io.Writer) error {
	c := &chrome{Job: j, out: bufio.NewWriterSize(w, 256<<10)}
	c.origin, _ = j.extent()
	for _, l := range j.labels {
		category, args := "mpi", fmt.Appendf(nil, `"comm":%s,"place":%s`, quote(l.Comm), quote(l.Place))
		if l.Region {
			category, args = "region", fmt.Appendf(nil, `"place":%s`, quote(l.Place))
		}
		start := func(name string) []byte {
			return fmt.Appendf(nil, ",\n"+`{"ph":"X","cat":"%s","name":%s`, category, quote(name))
		}
		c.names, c.args = append(c.names, [2][]byte{start(l.Call), start(l.Call + " done")}), append(c.args, args)
	}
	_, cut := j.Cut()
	fmt.Fprintf(c.out, `%s,"formatVersion":%d,"command":%s,"device":%s,"ranks":%d,"failure":%s,"truncated":%t,"clockErrorNs":%d},`+"\n"+`"traceEvents":[`,
		TraceStart, FormatVersion, quote(j.info.Command), quote(j.info.Device), len(j.ranks), quote(j.info.Failure), cut, j.clockError())
	for i, p := range j.processes {
		if i > 0 {
			c.put([]byte(","))
		}
		name := fmt.Sprintf("process %d", i)
		if p.clock != nil {
			name += " on " + p.host
		}
		fmt.Fprintf(c.out, "\n"+`{"ph":"M","name":"process_name","pid":%d,"args":{"name":%s}}`, c.pid(i), quote(name))
		fmt.Fprintf(c.out, ",\n"+`{"ph":"M","name":"process_sort_index","pid":%d,"args":{"sort_index":%d}}`, c.pid(i), i)
	}
	pids := make([]int64, len(j.ranks))
	for i := range j.processes {
		for number := j.starts[i]; number < j.starts[i+1]; number++ {
			if pids[number] = c.pid(i); j.ranks[number].process != nil {
				c.rank(pids[number], int32(number))
			}
		}
	}
	completions := j.completions()
	for id, a := range j.arrows {
		c.arrival(pids[a.to.rank], a, completions[a.to.rank])
		c.flow(",\n"+`{"ph":"s"`, id, pids[a.from.rank], a.from)
		c.flow(",\n"+`{"ph":"f","bp":"e"`, id, pids[a.to.rank], a.to)
	}
	c.put([]byte("\n]}\n"))
	return c.out.Flush()
}

// clockError bounds how far any two clocks are misaligned, or is -1 if that is not known.
func (j *Job) clockError() int64 {
	var most, second int64
	for _, c := range j.clocks {
		if !c.own && len(c.samples) == 0 && len(j.clocks) > 1 {
			return -1
		}
		doubt := c.maxError() + c.shift
		most, second = max(most, doubt), max(second, min(most, doubt))
	}
	if len(j.clocks) == 1 {
		return 0
	}
	return most + second
}

func (c *chrome) put(b []byte) { _, _ = c.out.Write(b) } // Flush returns any error

func quote(v any) []byte {
	text, _ := json.Marshal(v) // it is text, or a list of texts
	return text
}

// Viewers treat the id 0 specially, and take a thread whose id is its process's
// for the main one. So a process has the id of its first rank, and both count from 1.
func (c *chrome) pid(process int) int64 { return c.tid(int32(c.starts[process]), 0) }

func (c *chrome) tid(rank, lane int32) int64 {
	return int64(lane)*int64(len(c.ranks)) + int64(rank) + 1
}

func (c *chrome) rank(pid int64, number int32) {
	r := &c.ranks[number]
	named, callLanes := map[int32]bool{}, c.callLanes(r)
	name := func(lane int32) {
		if named[lane] {
			return
		}
		named[lane] = true
		text := fmt.Sprint("rank ", number)
		if lane >= callLanes {
			text += fmt.Sprintf(", regions %d", lane-callLanes+1)
		} else if lane > 0 {
			text += fmt.Sprintf(", concurrent call %d", lane+1)
		}
		fmt.Fprintf(c.out, ",\n"+`{"ph":"M","name":"thread_name","pid":%d,"tid":%d,"args":{"name":"%s"}}`, pid, c.tid(number, lane), text)
		fmt.Fprintf(c.out, ",\n"+`{"ph":"M","name":"thread_sort_index","pid":%d,"tid":%d,"args":{"sort_index":%d}}`, pid, c.tid(number, lane), number)
	}
	mark := func(text string, at int64) {
		if at != 0 {
			b := fmt.Appendf(c.out.AvailableBuffer(), ",\n"+`{"ph":"i","s":"t","cat":"rank","name":"%s"`, text)
			c.put(append(c.place(b, pid, number, 0, at), '}'))
		}
	}
	name(0)
	mark("start", r.Began)
	for recorded, open := range r.eachCall {
		call, more := *recorded, ""
		if open {
			more = `,"unfinished":true`
		}
		if c.labels[call.Label].Region {
			call.Lane += callLanes
		}
		name(call.Lane)
		c.call(pid, number, &call, more)
	}
	mark("-trace-limit reached", r.Cut)
	mark("end", r.Ended)
}

// callLanes returns how many tracks a rank's calls take. Those of its regions follow.
func (c *chrome) callLanes(r *rank) int32 {
	var last int32
	for call := range r.eachCall {
		if !c.labels[call.Label].Region {
			last = max(last, call.Lane)
		}
	}
	return last + 1
}

func (c *chrome) call(pid int64, number int32, call *trace.Call, more string) {
	r, start := &c.ranks[number], c.names[call.Label][0]
	if call.Completion {
		start = c.names[call.Label][1]
	}
	b := c.place(append(c.out.AvailableBuffer(), start...), pid, number, call.Lane, call.Start)
	b = appendMicros(append(b, `,"dur":`...), r.aligned(call.End)-r.aligned(call.Start))
	b = append(append(b, `,"args":{`...), c.args[call.Label]...)
	if call.Peer != trace.NoPeer {
		b = appendField(b, "peer", int64(call.Peer))
		if call.Tag >= 0 {
			b = appendField(b, "tag", call.Tag)
		}
	}
	if call.Bytes > 0 {
		b = appendField(b, "bytes", call.Bytes)
	}
	c.put(append(append(b, more...), "}}"...))
}

// completions returns, for each rank, the rising times at which it found a non-blocking receive complete.
func (j *Job) completions() [][]int64 {
	times := make([][]int64, len(j.ranks))
	for number := range j.ranks {
		for call := range j.ranks[number].eachCall {
			if call.Completion {
				times[number] = append(times[number], call.Start+1)
			}
		}
	}
	return times
}

// arrival gives an arrow a slice to end in, if its receive began before its send.
// Perfetto joins the innermost slices at a flow's two ends, and draws the arrow from
// the one that began first. A completion is such a slice already.
func (c *chrome) arrival(pid int64, a arrow, completions []int64) {
	from, to := &c.ranks[a.from.rank], &c.ranks[a.to.rank]
	if _, done := slices.BinarySearch(completions, a.to.At); done || to.aligned(a.to.Posted) > from.aligned(a.from.Posted) {
		return
	}
	b := append(c.out.AvailableBuffer(), ",\n"+`{"ph":"X","cat":"message","name":"arrival"`...)
	b = c.place(b, pid, a.to.rank, a.to.Lane, a.to.At-1)
	c.put(append(appendMicros(append(b, `,"dur":`...), to.aligned(a.to.At+1)-to.aligned(a.to.At-1)), '}'))
}

func (c *chrome) flow(start string, id int, pid int64, e end) {
	b := append(append(c.out.AvailableBuffer(), start...), `,"cat":"mpi","name":"message"`...)
	c.put(append(c.place(appendField(b, "id", int64(id)+1), pid, e.rank, e.Lane, e.At), '}'))
}

// place appends an event's track and time.
func (c *chrome) place(b []byte, pid int64, rank, lane int32, at int64) []byte {
	b = appendField(appendField(b, "pid", pid), "tid", c.tid(rank, lane))
	return appendMicros(append(b, `,"ts":`...), c.ranks[rank].aligned(at)-c.origin)
}

func appendField(b []byte, name string, n int64) []byte {
	return strconv.AppendInt(append(append(append(b, `,"`...), name...), `":`...), n, 10)
}

func appendMicros(b []byte, ns int64) []byte {
	ns = max(ns, 0)
	return append(strconv.AppendInt(b, ns/1000, 10), '.', byte('0'+ns/100%10), byte('0'+ns/10%10), byte('0'+ns%10))
}
