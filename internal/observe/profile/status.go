package profile

import (
	"io"
	"path"
	"slices"
	"strings"

	"github.com/mpjgo/mpj/internal/observe/status"
	"github.com/mpjgo/mpj/internal/observe/trace"
)

// These bound the status page, as those in report.go do the report.
const (
	maxGroups = 24
	maxSpans  = 8
	maxEvents = 20
)

// A StatusPage shows a running job. Its table of ranks comes in sheets, of which it shows one at a time.
type StatusPage struct {
	*status.Job
	Title                     string
	Hosts, Dead, Newcomers    int
	Ran, Waited, Memory, Sent int64
	Messages                  int64
	Groups                    []groupRow
	MoreGroups                int64
	News                      []status.Event // the latest first
	Columns                   []waitColumn
	Heat                      heat
	Sheets                    []string // their ranks
}

type groupRow struct {
	status.Group
	Spans string
	Sheet int // of its first rank
}

// A waitColumn sums some neighbouring ranks.
type waitColumn struct {
	First, Last int
	Ran, Waited int64
}

// NewStatusPage works out what all the sheets share.
func NewStatusPage(j *status.Job) *StatusPage {
	p := &StatusPage{Job: j, Title: clip(strings.Join(j.Command, " "))}
	p.Dead, p.Newcomers = j.Census()
	hosts := map[string]bool{}
	for _, process := range j.Processes {
		p.Memory += process.Memory
		if process.Host != "" {
			hosts[process.Host] = true
		}
	}
	p.Hosts = len(hosts)
	for _, g := range j.Groups() {
		p.Groups = append(p.Groups, groupRow{g, spans(g.Ranks), g.Ranks[0] / maxRankRows})
	}
	p.Groups, p.MoreGroups = firstRows(p.Groups, maxGroups)
	for _, e := range slices.Backward(j.Events[max(0, len(j.Events)-maxEvents):]) {
		p.News = append(p.News, status.Event{Time: e.Time, Text: clip(e.Text)})
	}
	for bin := range slices.Chunk(j.Ranks, j.BinWidth) {
		c := waitColumn{First: bin[0].Rank, Last: bin[len(bin)-1].Rank}
		for _, r := range bin {
			c.Ran, c.Waited, p.Sent, p.Messages = c.Ran+r.Ran, c.Waited+r.Waited, p.Sent+r.Sent.Bytes, p.Messages+r.Sent.Messages
		}
		p.Columns, p.Ran, p.Waited = append(p.Columns, c), p.Ran+c.Ran, p.Waited+c.Waited
	}
	for sheet := range slices.Chunk(j.Ranks, maxRankRows) {
		p.Sheets = append(p.Sheets, rankRange(sheet[0].Rank, sheet[len(sheet)-1].Rank))
	}
	if bins := len(p.Columns); bins > 0 {
		cells := make([]trace.Traffic, bins*bins)
		for _, f := range j.Traffic {
			cells[f.From/j.BinWidth*bins+f.To/j.BinWidth] = trace.Traffic{Messages: f.Messages, Bytes: f.Bytes}
		}
		p.Heat = heatOf(cells, len(j.Ranks), j.BinWidth)
	}
	return p
}

// Write writes the page with one of its Sheets, or with sheet 0 if it has none. Its links hold the token.
func (p *StatusPage) Write(w io.Writer, sheet int, token string) error {
	rows, _ := firstRows(p.Ranks[sheet*maxRankRows:], maxRankRows)
	return templates().ExecuteTemplate(w, "status.html", struct {
		*StatusPage
		Sheet int
		Rows  []status.Rank
		Token string
	}{p, sheet, rows, token})
}

// Elapsed is in nanoseconds, up to when the processes were asked.
func (p *StatusPage) Elapsed() int64 { return int64(max(0, p.Asked.Sub(p.Began))) }

// Short returns a place with only the last of its folders.
func (*StatusPage) Short(place string) string {
	dir, file := path.Split(place)
	return path.Join(path.Base(dir), file)
}

// spans words a rising list of ranks, as in "0–3, 7".
func spans(ranks []int) string {
	var parts []string
	for first, i := 0, 1; i <= len(ranks); i++ {
		if len(parts) == maxSpans {
			return strings.Join(parts, ", ") + ", …"
		}
		if i == len(ranks) || ranks[i] != ranks[i-1]+1 {
			parts, first = append(parts, rankRange(ranks[first], ranks[i-1])), i
		}
	}
	return strings.Join(parts, ", ")
}
