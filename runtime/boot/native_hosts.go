//go:build cgo && (openmpi || mpich || mpiabi)

package boot

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"os"
	"slices"

	"github.com/mpjgo/mpj/internal/base/wait"
	"github.com/mpjgo/mpj/internal/transport/libmpi"
	"github.com/mpjgo/mpj/internal/transport/netaddr"
)

// A placement says where a process runs.
type placement struct {
	Machine  netaddr.MachineID
	Affinity [8]byte // a digest
	CPUs     int32
}

func ownPlacement() []byte {
	digest := func(text []byte) [8]byte { sum := sha256.Sum256(text); return [8]byte(sum[:]) }
	status, _ := os.ReadFile("/proc/self/status") // without it, all have the same CPUs
	_, allowed, _ := bytes.Cut(status, []byte("Cpus_allowed:"))
	allowed, _, _ = bytes.Cut(allowed, []byte("\n"))
	data, _ := binary.Append(nil, binary.LittleEndian, // a placement has a fixed size
		placement{netaddr.Machine(), digest(allowed), int32(wait.CPUs())})
	return data
}

// surveyHosts sets world.OnOneHost, and counts the CPUs of the job's processes on this machine, which launchers often bind to a share each.
func surveyHosts(world *libmpi.World) (cpus int, err error) {
	all, err := world.Allgather(ownPlacement())
	if err != nil {
		return 0, err
	}
	placements := make([]placement, len(all))
	if _, err := binary.Decode(slices.Concat(all...), binary.LittleEndian, placements); err != nil {
		return 0, err
	}
	world.OnOneHost = !slices.ContainsFunc(placements, func(s placement) bool { return s.Machine != netaddr.Machine() })
	seen := map[placement]bool{}
	for _, s := range placements {
		if s.Machine == netaddr.Machine() && !seen[s] {
			seen[s], cpus = true, cpus+int(s.CPUs)
		}
	}
	return cpus, nil
}
