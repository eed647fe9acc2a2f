// Package units reads the sizes and times of mpjrun's flags, and of the
// environment variables that stand for them.
package units

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"
)

func size(text string) (int, error) {
	text = strings.ToUpper(text)
	digits := strings.TrimRight(text, "KMGIB")
	shift, known := map[string]int{
		"": 0, "B": 0, "K": 10, "KB": 10, "KIB": 10, "M": 20, "MB": 20, "MIB": 20, "G": 30, "GB": 30, "GIB": 30,
	}[text[len(digits):]]
	n, err := strconv.Atoi(digits)
	if !known || err != nil || n < 0 || n > math.MaxInt>>shift {
		return 0, errors.New("give a number of bytes, such as 65536, 64K or 1G")
	}
	return n << shift, nil
}

// EagerLimit reads a size as xdev.Job holds that limit, where buffering nothing is -1.
func EagerLimit(text string) (int, error) {
	n, err := size(text)
	if n == 0 {
		n = -1
	}
	return n, err
}

// Budget reads a size that is not zero.
func Budget(text string) (int, error) {
	n, err := size(text)
	if err == nil && n == 0 {
		err = errors.New("give at least 1 byte")
	}
	return n, err
}

// Duration reads a time, which is in seconds unless it has a unit.
func Duration(text string) (time.Duration, error) {
	if strings.Trim(text, "0123456789.") == "" {
		text += "s"
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 {
		return 0, errors.New("give a time, such as 500ms, 90s or 2h")
	}
	return d, nil
}
