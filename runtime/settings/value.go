package settings

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/mpjgo/mpj/internal/base/units"
	"github.com/mpjgo/mpj/xdev"
)

// A value is a flag.Value that stores what it parses in a field.
type value struct {
	set      func(text string) error
	isSwitch bool
}

func (v value) Set(text string) error { return v.set(text) }
func (v value) IsBoolFlag() bool      { return v.isSwitch }
func (value) String() string          { return "" }

func parsed[T any](to *T, parse func(string) (T, error)) value {
	return value{set: func(text string) (err error) {
		*to, err = parse(text)
		return err
	}}
}

// checked keeps the text, if that parses.
func checked[T any](to *string, parse func(string) (T, error)) value {
	return parsed(to, func(text string) (string, error) {
		_, err := parse(text)
		return text, err
	})
}

func text(to *string) value { return parsed(to, func(s string) (string, error) { return s, nil }) }

// joined and list are for flags that may be repeated.
func joined(to *string) value {
	return parsed(to, func(s string) (string, error) { return *to + s + ",", nil })
}

func list(to *[]string) value {
	return parsed(to, func(s string) ([]string, error) { return append(*to, s), nil })
}

func name(to *string) value {
	return parsed(to, func(s string) (string, error) { return s, unless(s != "", "give a name") })
}

func on(to *bool) value { return onOff(func(on bool) { *to = on }) }

func onOff(set func(on bool)) value {
	return value{isSwitch: true, set: func(text string) error {
		on, err := strconv.ParseBool(text)
		set(on)
		return unless(err == nil, "give true or false, or 1 or 0")
	}}
}

func unless(ok bool, remedy string) error {
	if ok {
		return nil
	}
	return errors.New(remedy)
}

func number(text string, low, high int, remedy string) (int, error) {
	n, err := strconv.Atoi(text)
	return n, unless(err == nil && low <= n && n <= high, "give a whole number"+remedy)
}

func positive(to *int) value {
	return parsed(to, func(s string) (int, error) { return number(s, 1, math.MaxInt, ", at least 1") })
}

func parseCount(s string) (int, error) { return number(s, 0, math.MaxInt, ", 0 or more") }

func parseRanks(s string) (int, error) {
	return number(s, 1, xdev.MaxRanks, fmt.Sprintf(" from 1 to %d", xdev.MaxRanks))
}

func parseInstances(s string) (int, error) {
	if strings.EqualFold(s, "all") {
		return xdev.MaxRanks, nil // a host never gets more instances than ranks
	}
	return number(s, 1, math.MaxInt, ", at least 1, or all")
}

// parseGrace avoids zero, which stands for the default, and leaves room to add to the time.
func parseGrace(s string) (time.Duration, error) {
	grace, err := units.Duration(s)
	return min(max(grace, time.Nanosecond), math.MaxInt64/2), err
}

// parseLimit takes 0 for no limit.
func parseLimit(s string) (time.Duration, error) {
	limit, err := units.Duration(s)
	if limit == 0 {
		limit = math.MaxInt64
	}
	return limit, err
}

// parseStatusAddress puts a port that has no host on loopback.
func parseStatusAddress(s string) (string, error) {
	host, port, err := net.SplitHostPort(s)
	if err != nil {
		host, port = "", s
	}
	_, err = strconv.ParseUint(port, 10, 16)
	return net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port), unless(err == nil, "give a port up to 65535, such as 8080, or HOST:PORT")
}
