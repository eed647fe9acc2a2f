package status

import (
	"bytes"
	"fmt"
	"strings"
)

var labelEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func label(text string) string { return labelEscaper.Replace(strings.ToValidUTF8(text, "\uFFFD")) }

// Metrics returns the job in Prometheus's text format, version 0.0.4.
func (j *Job) Metrics() []byte {
	var b bytes.Buffer
	var name string
	family := func(suffix, help string) {
		kind := "gauge"
		if name = "mpj_" + suffix; strings.HasSuffix(name, "_total") {
			kind = "counter"
		}
		fmt.Fprintf(&b, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", name, help, kind)
	}
	sample := func(value float64, labels string, args ...any) {
		fmt.Fprintf(&b, "%s%s %v\n", name, fmt.Sprintf(labels, args...), value)
	}
	byRank := func(suffix, help string, of func(*Rank) float64) {
		family(suffix, help)
		for i := range j.Ranks {
			sample(of(&j.Ranks[i]), `{rank="%d"}`, i)
		}
	}
	byFlow := func(suffix, help string, of func(Flow) int64) {
		family(suffix, help)
		for _, f := range j.Traffic {
			sample(float64(of(f)), `{from="%d",to="%d"}`, f.From, f.To)
		}
	}

	dead, newcomers := j.Census()
	family("restarts_total", "Times that the job was started again.")
	sample(float64(j.Restarts), "")
	family("deaths_total", "Ranks that this start of the job has gone on without.")
	sample(float64(dead), "")
	family("newcomers_total", "Ranks that were added to this start of the job.")
	sample(float64(newcomers), "")
	family("ranks", "Ranks, by what they are doing and where.")
	for _, g := range j.Groups() {
		sample(float64(len(g.Ranks)), `{state="%s",call="%s",place="%s"}`, g.State, label(g.Call), label(g.Place))
	}
	family("process_memory_bytes", "Resident memory of a process.")
	for _, p := range j.Processes {
		sample(float64(p.Memory), `{process="%d",host="%s"}`, p.Process, label(p.Host))
	}
	byRank("rank_ran_seconds_total", "Time since a rank started.", func(r *Rank) float64 { return float64(r.Ran) / 1e9 })
	byRank("rank_waited_seconds_total", "Time that a rank has waited in MPI.", func(r *Rank) float64 { return float64(r.Waited) / 1e9 })
	byRank("rank_sent_messages_total", "Messages that a rank has sent.", func(r *Rank) float64 { return float64(r.Sent.Messages) })
	byRank("rank_sent_bytes_total", "Bytes that a rank has sent.", func(r *Rank) float64 { return float64(r.Sent.Bytes) })
	byRank("rank_received_messages_total", "Messages that a rank has received.", func(r *Rank) float64 { return float64(r.Received.Messages) })
	byRank("rank_received_bytes_total", "Bytes that a rank has received.", func(r *Rank) float64 { return float64(r.Received.Bytes) })
	byFlow("traffic_messages_total", "Messages between two bins of ranks, each named by its first.", func(f Flow) int64 { return f.Messages })
	byFlow("traffic_bytes_total", "Bytes between two bins of ranks, each named by its first.", func(f Flow) int64 { return f.Bytes })
	return b.Bytes()
}
