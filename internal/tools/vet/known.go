package vet

import (
	"go/types"
	"strings"
)

// known returns the conduct of a function of this library or the standard one.
// Neither is analyzed, since both guard their own variables in ways that would look wrong.
func known(f *types.Func) (c conduct) {
	if f.Pkg() == nil {
		return c
	}
	name, params, method := f.Name(), f.Signature().Params(), f.Signature().Recv() != nil
	switch path := f.Pkg().Path(); path {
	case module + "mpi", module + "shmem", module + "mpi/mpitest":
		if !method && (name == "Main" || name == "Run" || name == "RunConfig" || name == "Join") {
			c.Runs = []int{params.Len()}
		}
		fills := strings.Contains(strings.ToLower(name), "recv") || strings.HasSuffix(name, "cast")
		toRoot := rootWrites[strings.TrimPrefix(strings.ToLower(name), "i")]
		for i := range params.Len() {
			if param := params.At(i).Name(); param == "recv" && !toRoot || param == "buf" && fills || param == "dst" {
				c.Through = append(c.Through, i+1)
			}
		}
	case "flag":
		if !method && name == "Parse" {
			c.Writes = []string{"flag.CommandLine"}
		}
	case "sort", "slices":
		if !method && sorts[name] {
			c.Through = []int{1}
		}
	case "bytes", "strings":
		if method && (strings.HasPrefix(name, "Write") || name == "Reset") {
			c.Through = []int{0}
		}
	case "math/rand", "math/rand/v2":
		if method && strings.HasSuffix(f.Signature().Recv().Type().String(), ".Rand") {
			c.Through = []int{0}
		}
	}
	return c
}

// rootWrites holds the collectives whose recv only the root writes.
var rootWrites = map[string]bool{"reduce": true, "gather": true, "gatherv": true}

var sorts = map[string]bool{
	"Sort": true, "SortFunc": true, "SortStableFunc": true, "Slice": true, "SliceStable": true,
	"Ints": true, "Float64s": true, "Strings": true, "Reverse": true,
}

// runsOnce reports whether f runs its argument at most once, whoever calls.
func runsOnce(f *types.Func) bool {
	return f != nil && (f.FullName() == "(*sync.Once).Do" || strings.HasPrefix(f.FullName(), "sync.Once"))
}
