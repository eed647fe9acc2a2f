package profile

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/mpjgo/mpj/internal/observe/trace"
)

// maxPlaceRows bounds the report's tables of regions and of lines.
const maxPlaceRows = 40

// A placeRow sums one kind of call at one line of the program.
type placeRow struct {
	Call, Place string
	sum
}

// Short returns the place with only the last of its folders.
func (r placeRow) Short() string {
	parts := strings.Split(r.Place, "/")
	return strings.Join(parts[max(0, len(parts)-2):], "/")
}

func (p *page) addPlaces(j *Job) {
	for label, s := range j.places {
		p.Places = append(p.Places, placeRow{label.Call, clip(label.Place), *s})
	}
	slices.SortFunc(p.Places, func(a, b placeRow) int {
		return cmp.Or(cmp.Compare(b.Time, a.Time), cmp.Compare(a.Place, b.Place), cmp.Compare(a.Call, b.Call))
	})
	p.Places, p.MorePlaces = firstRows(p.Places, maxPlaceRows)
}

func (p *page) addRegions(j *Job) {
	for _, name := range slices.Sorted(maps.Keys(j.regions)) {
		p.Regions = append(p.Regions, j.spread(clip(name), func(r *rank) *sum { return r.regions[name] }))
	}
	slices.SortStableFunc(p.Regions, func(a, b callRow) int { return cmp.Compare(b.Time, a.Time) })
	p.Regions, p.MoreRegions = firstRows(p.Regions, maxPlaceRows)
}

// countRegion adds s to a region's totals, and returns the label that it is kept under.
func (j *Job) countRegion(r *rank, label trace.Label, s sum) trace.Label {
	if !j.regions[label.Call] && len(j.regions) >= maxNames {
		label.Call = otherNames
	}
	j.regions[label.Call] = true
	addTo(r.regions, label.Call, s)
	return label
}
