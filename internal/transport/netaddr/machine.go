package netaddr

import (
	"crypto/sha256"
	"fmt"
	"os"
	"sync"
)

// A MachineID is equal in the processes that share a loopback interface.
type MachineID [8]byte

// Machine returns this process's MachineID. Containers may share a name without
// sharing a loopback, or even a kernel, so on Linux it covers all three.
var Machine = sync.OnceValue(func() MachineID {
	name, _ := os.Hostname()
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	network, _ := os.Readlink("/proc/self/ns/net")
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %s %s", name, boot, network))
	return MachineID(sum[:])
})
