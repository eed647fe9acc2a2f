package value

import (
	"encoding/binary"
	"reflect"
	"sync"
	"sync/atomic"
	"time"
)

var timeType = reflect.TypeFor[time.Time]()

// isTime reports whether t is time.Time, or only embeds one and inherits its encoding method.
func isTime(t reflect.Type) bool {
	for embedsMarshaler(t) {
		if t = t.Field(0).Type; t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
	}
	return t == timeType
}

// timeIn returns the time in an addressable value whose type isTime.
func timeIn(v reflect.Value) *time.Time {
	for v.Type() != timeType {
		v = reflect.Indirect(v.Field(0))
	}
	return v.Addr().Interface().(*time.Time)
}

// The kinds of zone. All but UTC go on with the zone's abbreviation and offset at the instant.
const (
	zoneUTC = iota
	zoneFixed
	zoneNamed // and then the location's name
	zoneLocal // likewise. It is the sender's time.Local
)

// appendTime writes the instant in UTC, and then the zone. Time's own method would
// drop the zone's name, and round some offsets that have seconds.
func appendTime(data []byte, t time.Time) []byte {
	var room [16]byte
	instant, err := t.UTC().AppendBinary(room[:0])
	refuseIf(err)
	data = appendText(data, instant)
	if t.Location() == time.UTC {
		return append(data, zoneUTC)
	}
	abbreviation, offset := t.Zone()
	kind, name := byte(zoneNamed), t.Location().String()
	if start, end := t.ZoneBounds(); t.Location() == time.Local {
		kind = zoneLocal
	} else if start.IsZero() && end.IsZero() && name == abbreviation {
		kind = zoneFixed
	}
	if data = binary.AppendVarint(appendText(append(data, kind), abbreviation), int64(offset)); kind == zoneFixed {
		return data
	}
	return appendText(data, name)
}

// inZone returns t in the zone that follows. It takes this host's rules for that
// zone only if they give t the abbreviation and offset that it had at the sender.
func (r *reader) inZone(t time.Time) time.Time {
	kind := r.number()
	if damagedIf(kind > zoneLocal); kind == zoneUTC {
		return t
	}
	sent := zone{name: string(r.text()), offset: r.signed(), fixed: true}
	agrees := func(l *time.Location) bool {
		abbreviation, offset := t.In(l).Zone()
		return abbreviation == sent.name && offset == sent.offset
	}
	if kind != zoneFixed {
		name := r.text()
		if kind == zoneLocal && agrees(time.Local) {
			return t.In(time.Local)
		}
		if l := (zone{name: string(name)}).location(); agrees(l) {
			return t.In(l)
		}
	}
	return t.In(sent.location())
}

// A zone is a fixed offset, or else the name of a location in the host's database.
type zone struct {
	name   string
	offset int
	fixed  bool
}

// These bound what damaged data could add to locations.
const maxLocations, maxZoneName = 1 << 12, 255

// locations spares a read of the database for each time, and lets equal times stay equal under ==.
var (
	locations     sync.Map // zone to *time.Location
	locationCount atomic.Int64
)

// location returns UTC for a name that the host does not know.
func (z zone) location() *time.Location {
	if known, ok := locations.Load(z); ok {
		return known.(*time.Location)
	}
	l := time.UTC
	if z.fixed {
		l = time.FixedZone(z.name, z.offset)
	} else if loaded, err := time.LoadLocation(z.name); err == nil {
		l = loaded
	}
	if len(z.name) > maxZoneName || locationCount.Add(1) > maxLocations {
		return l
	}
	first, _ := locations.LoadOrStore(z, l)
	return first.(*time.Location)
}
