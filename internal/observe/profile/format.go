package profile

import (
	"fmt"
	"html/template"
	"strconv"
	"strings"
)

// formats are the functions of the page's template.
var formats = template.FuncMap{
	"time":    func(ns int64) string { return scaled(ns, 1000, "ns", "µs", "ms", "s") },
	"size":    func(n int64) string { return scaled(n, 1024, "B", "KiB", "MiB", "GiB", "TiB", "PiB") },
	"count":   grouped,
	"ranks":   rankRange,
	"percent": func(part, whole int64) string { return fmt.Sprintf("%.1f%%", 100*ratio(part, whole)) },
	"length":  func(part, whole int64) string { return fmt.Sprintf("%.2f%%", 100*ratio(part, whole)) },
	"times":   func(a, b int64) string { return fmt.Sprintf("%.2f×", ratio(a, b)) },
	"less":    func(a, b int64) int64 { return a - b },
	"per":     func(a, b int64) int64 { return a / max(b, 1) },
	"some": func(n int, one, many string) string {
		if n == 1 {
			return "1 " + one
		}
		return grouped(int64(n)) + " " + many
	},
}

func ratio(a, b int64) float64 {
	if b == 0 {
		return 0
	}
	return float64(a) / float64(b)
}

// scaled gives n to three figures, in the largest unit that it reaches.
func scaled(n int64, step float64, units ...string) string {
	value := float64(n)
	for ; value >= step && len(units) > 1; units = units[1:] {
		value /= step
	}
	if value >= 100 {
		return fmt.Sprintf("%.0f\u00a0%s", value, units[0])
	}
	return fmt.Sprintf("%.3g\u00a0%s", value, units[0])
}

func grouped(n int64) string {
	var b strings.Builder
	digits := strconv.FormatInt(n, 10)
	for i, d := range digits {
		if i > 0 && (len(digits)-i)%3 == 0 {
			b.WriteByte(',')
		}
		b.WriteRune(d)
	}
	return b.String()
}

func rankRange(first, last int) string {
	if first == last {
		return strconv.Itoa(first)
	}
	return fmt.Sprintf("%d–%d", first, last)
}
