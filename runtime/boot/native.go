package boot

import (
	"os"
	"slices"

	"github.com/mpjgo/mpj/runtime/internal/control"
	"github.com/mpjgo/mpj/runtime/internal/device"
)

// wantsNative reports whether this process is to join its job through an MPI library.
func wantsNative() bool {
	if os.Getenv(control.EnvNative) != "" {
		return true
	}
	if os.Getenv(envAlone) != "" {
		return false
	}
	dev, net := os.Getenv("MPJ_DEV"), os.Getenv("MPJ_NET")
	if choice, err := device.Choose(dev, net, 0); err == nil && choice.IsNative() {
		return true
	}
	if !nativeBuilt || os.Getenv(envPMI) != "" && dev+net != "" {
		return false
	}
	return slices.ContainsFunc([]string{"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "PMI_ID", "PALS_RANKID"},
		func(name string) bool { return os.Getenv(name) != "" })
}
