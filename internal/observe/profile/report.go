package profile

import (
	"cmp"
	"embed"
	"html/template"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/mpjgo/mpj/internal/observe/trace"
)

//go:embed *.html
var pageFiles embed.FS

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(formats).ParseFS(pageFiles, "*.html"))
})

// ReportStart begins every report.
const ReportStart = "<!doctype html>\n<html lang=\"en\" data-format=\"mpj-report\""

// These bound the page, whatever the size of the job.
const (
	namedCalls  = 6 // get a colour and a column of their own
	maxRankRows = 256
	maxCommRows = 20
	maxText     = 2000
)

// A page is what the template shows. Times are nanoseconds.
type page struct {
	Version                    int
	Command, Device, Failure   string
	Ranks, Processes, Hosts    int
	Missing                    int // ranks not heard from
	Elapsed, Lifetimes, Busy   int64
	InCalls                    int64 // above Busy if calls ran at once
	MeanOutside                int64
	Slowest, Fastest           *rankRow // by time outside MPI
	Shares                     []string // of a rank's time: outside MPI, the named calls, the others
	Columns                    []column
	Tallest                    int64
	Calls                      []callRow
	Regions                    []callRow
	Places                     []placeRow
	MoreRegions, MorePlaces    int64
	Comms                      []commRow
	MoreComms                  int64
	RankRows                   []*rankRow
	AllRanks                   bool // RankRows leaves none out
	BinWidth                   int
	Heat                       heat
	Sizes                      []sizeRow
	MostMessages, MostCollects int64
}

type rankRow struct {
	Rank       int
	Host       string
	Life, Busy int64
	Shares     []int64 // as page.Shares
}

// Outside returns the rank's time outside MPI.
func (r *rankRow) Outside() int64 { return r.Shares[0] }

// A column is the mean of some neighbouring ranks.
type column struct {
	First, Last int
	Shares      []int64
}

type callRow struct {
	Name string
	sum
	Share               int // its index in page.Shares
	Mean, Least, Most   int64
	LeastRank, MostRank int
}

type commRow struct {
	Name string
	sum
}

// WriteReport writes a finished job as one page that needs no other file and runs no script.
func (j *Job) WriteReport(w io.Writer) error {
	from, to := j.extent()
	p := &page{
		Version: FormatVersion, Command: clip(strings.Join(j.info.Command, " ")), Device: j.info.Device, Failure: clip(j.info.Failure),
		Elapsed: to - from, BinWidth: j.width, Heat: heatOf(j.traffic, len(j.ranks), j.width),
	}
	p.Processes, p.Ranks = j.Ran()
	hosts := map[string]bool{}
	for r := range j.heard {
		hosts[r.process.host] = true
	}
	p.Hosts = len(hosts)
	p.addCalls(j)
	p.addRanks(j)
	p.addSizes(j)
	p.addRegions(j)
	p.addPlaces(j)
	for _, name := range slices.Sorted(maps.Keys(j.comms)) {
		p.Comms = append(p.Comms, commRow{clip(name), *j.comms[name]})
	}
	slices.SortStableFunc(p.Comms, func(a, b commRow) int { return cmp.Compare(b.Time, a.Time) })
	p.Comms, p.MoreComms = firstRows(p.Comms, maxCommRows)
	return templates().ExecuteTemplate(w, "report.html", p)
}

// firstRows returns up to n rows, and how many it leaves out.
func firstRows[Row any](rows []Row, n int) ([]Row, int64) {
	return rows[:min(len(rows), n)], int64(max(0, len(rows)-n))
}

// clip makes users' text short, and valid UTF-8.
func clip(text string) string {
	if len(text) > maxText {
		text = text[:maxText] + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// spread sums a call or a region over the ranks, and finds those with the least and the most time in it.
func (j *Job) spread(name string, of func(*rank) *sum) callRow {
	row, heard := callRow{Name: name}, int64(0)
	for number, r := range j.ranks {
		if r.process == nil {
			continue
		}
		own := *cmp.Or(of(&j.ranks[number]), &sum{})
		row.add(own)
		if heard++; heard == 1 || own.Time < row.Least {
			row.Least, row.LeastRank = own.Time, number
		}
		if own.Time > row.Most {
			row.Most, row.MostRank = own.Time, number
		}
	}
	row.Mean = row.Time / heard
	return row
}

func (p *page) addCalls(j *Job) {
	names := map[string]bool{}
	for _, l := range j.labels {
		if !l.Region {
			names[l.Call] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		row := j.spread(name, func(r *rank) *sum { return r.totals[name] })
		p.Calls, p.InCalls = append(p.Calls, row), p.InCalls+row.Time
	}
	slices.SortStableFunc(p.Calls, func(a, b callRow) int { return cmp.Compare(b.Time, a.Time) })
	p.Shares = []string{"outside MPI"}
	for i := range p.Calls {
		if i < namedCalls {
			p.Shares = append(p.Shares, p.Calls[i].Name)
		} else if i == namedCalls {
			p.Shares = append(p.Shares, "other calls")
		}
		p.Calls[i].Share = len(p.Shares) - 1
	}
}

func (p *page) addRanks(j *Job) {
	var rows []*rankRow
	p.Columns = make([]column, j.bins)
	for bin := range p.Columns {
		c, heard := &p.Columns[bin], int64(0)
		*c = column{bin * p.BinWidth, min((bin+1)*p.BinWidth, len(j.ranks)) - 1, make([]int64, len(p.Shares))}
		for number := c.First; number <= c.Last; number++ {
			if r := &j.ranks[number]; r.process != nil {
				row := p.rankRow(number, r)
				rows, heard = append(rows, row), heard+1
				p.Lifetimes, p.Busy = p.Lifetimes+row.Life, p.Busy+row.Busy
				c.add(row)
			}
		}
		var height int64
		for i := range c.Shares {
			c.Shares[i] /= max(heard, 1)
			height += c.Shares[i]
		}
		p.Tallest = max(p.Tallest, height)
	}
	p.Missing, p.MeanOutside = p.Ranks-len(rows), (p.Lifetimes-p.Busy)/int64(len(rows))
	p.RankRows, p.AllRanks = slices.Clone(rows), len(rows) <= maxRankRows
	slices.SortStableFunc(rows, func(a, b *rankRow) int { return cmp.Compare(b.Outside(), a.Outside()) })
	p.Slowest, p.Fastest = rows[0], rows[len(rows)-1]
	if !p.AllRanks {
		p.RankRows = slices.Delete(rows, maxRankRows/2, len(rows)-maxRankRows/2)
	}
}

// add takes a rank into a column. Calls that ran at once share the time that they took together.
func (c *column) add(row *rankRow) {
	var inCalls int64
	for _, t := range row.Shares[1:] {
		inCalls += t
	}
	c.Shares[0] += row.Outside()
	for i, t := range row.Shares[1:] {
		c.Shares[1+i] += int64(float64(t) * ratio(row.Busy, inCalls))
	}
}

func (p *page) rankRow(number int, r *rank) *rankRow {
	row := &rankRow{Rank: number, Host: clip(r.process.host), Life: r.end() - r.Began, Shares: make([]int64, len(p.Shares))}
	row.Busy = min(r.Busy, row.Life) // a goroutine may outlive the body
	row.Shares[0] = row.Life - row.Busy
	for _, call := range p.Calls {
		if s := r.totals[call.Name]; s != nil {
			row.Shares[call.Share] += s.Time
		}
	}
	return row
}

type sizeRow struct {
	From, Below int64
	trace.SizeCount
}

// addSizes lists the classes from the smallest in use to the largest.
func (p *page) addSizes(j *Job) {
	used := 0
	for class, count := range j.sizes[:trace.SizeClasses-1] {
		empty := count.Messages+count.Collectives == 0
		if empty && (len(p.Sizes) == 0 || p.Sizes[len(p.Sizes)-1].From == 0) {
			continue
		}
		if p.Sizes = append(p.Sizes, sizeRow{1 << class >> 1, 1 << class, count}); !empty {
			used = len(p.Sizes)
		}
		p.MostMessages, p.MostCollects = max(p.MostMessages, count.Messages), max(p.MostCollects, count.Collectives)
	}
	p.Sizes = p.Sizes[:used]
}
