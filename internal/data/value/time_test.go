package value

import (
	"testing"
	"time"
	_ "time/tzdata"
)

var instant = time.Unix(1e9, 5)

func newYork(t testing.TB) *time.Location {
	l, err := time.LoadLocation("America/New_York")
	if err != nil {
		t.Fatal(err)
	}
	return l
}

// sameTime also compares a time half a year later, which shows the zone's rules.
func sameTime(a, b time.Time) bool {
	const layout = "2006-01-02 15:04:05.999999999 -07:00:00 MST"
	return a.Location().String() == b.Location().String() && a.Format(layout) == b.Format(layout) &&
		a.AddDate(0, 6, 0).Format(layout) == b.AddDate(0, 6, 0).Format(layout)
}

func TestTimesKeepTheirZones(t *testing.T) {
	type (
		Stamp struct{ *time.Time }
		stamp struct{ time.Time }
		times struct {
			Plain   time.Time
			Held    any
			Pointer struct{ Stamp }
			Value   stamp
		}
	)
	winter := time.Unix(98e7, 0)
	for _, at := range []time.Time{
		{}, instant.UTC(), instant.Local(), instant.In(newYork(t)), time.Time{}.In(newYork(t)), time.Date(1880, 3, 7, 12, 0, 0, 0, newYork(t)),
		instant.In(time.FixedZone("", -60)), instant.In(time.FixedZone("odd", -3661)),
		winter.In(time.FixedZone("CET", 3600)), // the database's zone of that name has summer time
	} {
		got := roundTrip(t, times{at, at, struct{ Stamp }{Stamp{&at}}, stamp{at}})
		for i, arrived := range []time.Time{got.Plain, got.Held.(time.Time), *got.Pointer.Time, got.Value.Time} {
			if !sameTime(arrived, at) || arrived != got.Plain {
				t.Errorf("field %d: %v in %v arrived as %v in %v", i, at, at.Location(), arrived, arrived.Location())
			}
		}
	}
}

func TestATimeInAnUnknownZoneKeepsItsOffset(t *testing.T) {
	// A file of the database, with the one zone ABC at 1 hour and 1 second.
	const rules = "TZif\x00" + "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00" +
		"\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x01\x00\x00\x00\x04" + "\x00\x00\x0e\x11\x00\x00" + "ABC\x00"
	for _, name := range []string{"Atlantis/Harbour", "America/New_York"} { // the host has other rules for the second
		l, err := time.LoadLocationFromTZData(name, []byte(rules))
		if err != nil {
			t.Fatal(err)
		}
		got := roundTrip(t, instant.In(l))
		if abbreviation, offset := got.Zone(); !got.Equal(instant) || abbreviation != "ABC" || offset != 3601 {
			t.Errorf("%s: got %v, at an offset of %d", name, got, offset)
		}
	}
}
