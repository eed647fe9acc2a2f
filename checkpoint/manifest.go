package checkpoint

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"time"
)

// This file is the text of a manifest. format_doc.go gives the format.

const version = 2

// A manifest marks a folder as a checkpoint, and lists what it held when it was published.
type manifest struct {
	version int
	ranks   int
	files   []file
}

// A file is a regular file in a checkpoint's data folder.
type file struct {
	path string // from that folder, with slashes
	size int64
	sums []byte // sumSize bytes for each block; none in version 1

	modified time.Time // as the file system gave it; not stored
}

// manifestJSON is a manifest without its own checksum. In version 1, F is a size.
type manifestJSON[F any] struct {
	Version int          `json:"version"`
	Ranks   int          `json:"ranks"`
	Files   map[string]F `json:"files"`
}

type fileJSON struct {
	Size int64  `json:"size"`
	Sums string `json:"crc32c"`
}

// errDamaged marks a checkpoint that is not as it was saved.
var errDamaged = errors.New("the checkpoint is damaged")

// ownSum matches the last member of a manifest, which is the checksum of the text before it.
var ownSum = regexp.MustCompile(`,\n\t"crc32c": "[0-9a-f]{8}"\n}\n$`)

func withOwnSum(text []byte) []byte {
	return fmt.Appendf(slices.Clip(text), ",\n\t\"crc32c\": \"%08x\"\n}\n", crc32.Checksum(text, castagnoli))
}

func (m manifest) encode() []byte {
	j := manifestJSON[fileJSON]{version, m.ranks, map[string]fileJSON{}}
	for _, f := range m.files {
		escaped := (&url.URL{Path: f.path}).EscapedPath() // JSON would change a name that is not UTF-8
		j.Files[escaped] = fileJSON{f.size, hex.EncodeToString(f.sums)}
	}
	text, _ := json.MarshalIndent(j, "", "\t") // of numbers and strings
	return withOwnSum(bytes.TrimSuffix(text, []byte("\n}")))
}

// parseManifest returns an error that matches errDamaged, unless the text is whole or of a later version.
func parseManifest(text []byte) (m manifest, err error) {
	damaged := fmt.Errorf("%w: %s is not as it was saved", errDamaged, manifestName)
	sum := ownSum.FindIndex(text)
	if sum != nil && !bytes.Equal(text, withOwnSum(text[:sum[0]])) {
		return m, damaged
	}
	var head struct{ Version int }
	switch err = json.Unmarshal(text, &head); {
	case err == nil && head.Version > version:
		return m, fmt.Errorf("%s has format version %d, which needs a newer MPJ Go", manifestName, head.Version)
	case err == nil && head.Version == 1:
		m, err = parseFiles(text, func(path string, size int64) (file, bool) { return file{path: path, size: size}, true })
	case err == nil && head.Version == 2 && sum != nil:
		m, err = parseFiles(text, parseFile)
	default:
		err = errDamaged
	}
	if err != nil {
		return manifest{}, damaged
	}
	return m, nil
}

func parseFiles[F any](text []byte, parse func(path string, f F) (file, bool)) (manifest, error) {
	var j manifestJSON[F]
	err := json.Unmarshal(text, &j)
	m := manifest{version: j.Version, ranks: j.Ranks}
	for _, path := range slices.Sorted(maps.Keys(j.Files)) {
		f, ok := parse(path, j.Files[path])
		if m.files = append(m.files, f); !ok || f.size < 0 || !filepath.IsLocal(f.path) {
			return m, errDamaged
		}
	}
	return m, err
}

func parseFile(escaped string, j fileJSON) (file, bool) {
	path, pathErr := url.PathUnescape(escaped)
	sums, sumsErr := hex.DecodeString(j.Sums)
	return file{path: path, size: j.Size, sums: sums}, pathErr == nil && sumsErr == nil && int64(len(sums)) == sumSize*blocksIn(j.Size)
}
