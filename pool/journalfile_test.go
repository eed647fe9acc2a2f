package pool

import (
	"bytes"
	"os"
	"slices"
	"testing"
)

// What the reader keeps of any file is sound, reads the same by itself, and can be continued.
func FuzzScanJournal(f *testing.F) {
	golden, err := os.ReadFile("testdata/journal-1")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(golden)
	f.Add(golden[:len(golden)-9])
	f.Fuzz(func(t *testing.T, data []byte) {
		records, whole, err := scanJournal(bytes.NewReader(data), int64(len(data)))
		if err != nil || whole == 0 {
			return
		}
		for _, r := range records {
			split := r.body + r.taskSize
			if !bytes.Equal(appendRecord(nil, int(r.index), data[r.body:split], data[split:r.end()]), data[r.body-headSize:r.end()]) {
				t.Errorf("%+v is not sound", r)
			}
		}
		longer := appendRecord(slices.Clone(data[:whole]), 1, []byte("task"), nil)
		if again, end, err := scanJournal(bytes.NewReader(longer), int64(len(longer))); err != nil || end != int64(len(longer)) || len(again) < len(records) {
			t.Errorf("with one more record, it has %d in %d of %d bytes: %v", len(again), end, len(longer), err)
		}
	})
}
