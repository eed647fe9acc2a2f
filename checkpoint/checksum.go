package checkpoint

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"github.com/mpjgo/mpj/internal/base/netfs"
	"github.com/mpjgo/mpj/mpi"
)

// Each block of a file has its own checksum, so that any number of ranks can share the reading.
const (
	blockSize = 8 << 20
	sumSize   = crc32.Size
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func blocksIn(size int64) int64 { return size/blockSize + min(1, size%blockSize) }

// A blockRange is a run of whole blocks of a file, which may end with its last.
type blockRange struct {
	Path       string
	Start, End int64
}

// deal gives the files' blocks to the ranks in order, so that all have about as much to do.
func deal(files []file, ranks int) [][]blockRange {
	const opening = 64 << 10 // what it costs to open a file, in bytes read
	var total, done int64
	for _, f := range files {
		total += opening + f.size
	}
	shares, each := make([][]blockRange, ranks), total/int64(ranks)+1
	for _, f := range files {
		for at := int64(0); at < f.size; at += blockSize {
			end := min(at+blockSize, f.size)
			share := &shares[(done+(at+end)/2)/each] // the one that the block's middle lies in
			if at > 0 && len(*share) > 0 {
				(*share)[len(*share)-1].End = end
			} else {
				*share = append(*share, blockRange{f.path, at, end})
			}
		}
		done += opening + f.size
	}
	return shares
}

// checksum returns rank 0's files to it, with the checksums that they have now. It is collective.
func checksum(c *mpi.Comm, data string, files []file) ([]file, error) {
	var shares [][]blockRange
	if c.Rank() == 0 {
		shares = deal(files, c.Size())
	}
	share, err := mpi.ScatterValue(c, shares, 0)
	if err != nil {
		return nil, err
	}
	own, err := sumRanges(data, share)
	if err := allOrNone(c, err); err != nil {
		return nil, err
	}
	all, err := mpi.GatherValue(c, own, 0)
	if err != nil {
		return nil, err
	}
	sums, files := slices.Concat(all...), slices.Clone(files)
	for i := range files {
		n := sumSize * blocksIn(files[i].size)
		files[i].sums, sums = sums[:n], sums[n:]
	}
	return files, nil
}

func sumRanges(data string, ranges []blockRange) (sums []byte, _ error) {
	for _, s := range ranges {
		more, err := s.sums(data)
		if err != nil {
			return nil, err
		}
		sums = append(sums, more...)
	}
	return sums, nil
}

// sums returns the checksums of s's blocks. A few goroutines read them, since a rank may have several cores.
func (s blockRange) sums(data string) ([]byte, error) {
	f, err := netfs.OpenFile(filepath.Join(data, filepath.FromSlash(s.Path)), os.O_RDONLY, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if netfs.Caches(f) {
		netfs.Forget(f)
	}
	blocks := blocksIn(s.End - s.Start)
	readers := min(blocks, 4, int64(runtime.GOMAXPROCS(0)))
	sums, errs := make([]byte, sumSize*blocks), make([]error, readers)
	var wg sync.WaitGroup
	for r := range readers {
		wg.Go(func() {
			// A read of this size is still in the processor's cache when it is summed.
			buffer := make([]byte, min(256<<10, s.End-s.Start))
			for i := blocks * r / readers; i < blocks*(r+1)/readers && errs[r] == nil; i++ {
				var sum uint32
				at := s.Start + i*blockSize
				sum, errs[r] = sumBytes(f, at, min(at+blockSize, s.End), buffer)
				binary.BigEndian.PutUint32(sums[sumSize*i:], sum)
			}
		})
	}
	wg.Wait()
	return sums, cmp.Or(errs...)
}

func sumBytes(f *os.File, start, end int64, buffer []byte) (uint32, error) {
	sum := crc32.New(castagnoli)
	n, err := io.CopyBuffer(sum, io.NewSectionReader(f, start, end-start), buffer)
	if err == nil && n < end-start {
		err = fmt.Errorf("%s: %w", f.Name(), io.ErrUnexpectedEOF)
	}
	return sum.Sum32(), err
}
