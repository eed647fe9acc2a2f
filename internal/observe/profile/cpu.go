package profile

import (
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"

	pprof "github.com/google/pprof/profile"
)

const (
	cpuComment = "mpj-cpuprofile"
	// CPUProfileStart begins every CPU profile: gzip's header, with a comment that tells it from other gzip files.
	CPUProfileStart = "\x1f\x8b\x08\x10\x00\x00\x00\x00\x00\xff" + cpuComment
	// mergedAtOnce bounds the profiles that are unpacked at one time.
	mergedAtOnce = 64
)

// MissingCPUProfiles counts the processes of a finished job that sent no profile.
func (j *Job) MissingCPUProfiles() (missing int) {
	for _, p := range j.processes {
		if p.ran && p.profile == nil {
			missing++
		}
	}
	return missing
}

// WriteCPUProfile writes the profiles of a finished job's processes as one, in pprof's format.
func (j *Job) WriteCPUProfile(w io.Writer) error {
	var merged *pprof.Profile
	var longest int64
	for processes := range slices.Chunk(j.processes, mergedAtOnce) {
		var parts []*pprof.Profile
		if merged != nil {
			parts = append(parts, merged)
		}
		for _, p := range processes {
			if p.profile == nil {
				continue
			}
			part, err := pprof.ParseData(p.profile)
			if err != nil {
				return fmt.Errorf("a profile from %s cannot be read: %w", p.host, err)
			}
			parts, longest = append(parts, part), max(longest, part.DurationNanos)
		}
		if len(parts) > 0 {
			var err error
			if merged, err = pprof.Merge(parts); err != nil {
				return err
			}
		}
	}
	if merged == nil {
		return errors.New("no process sent a profile")
	}
	merged.DurationNanos = longest // Merge adds them, but the processes ran side by side
	out := gzip.NewWriter(w)
	out.Comment = cpuComment
	return cmp.Or(merged.WriteUncompressed(out), out.Close())
}
