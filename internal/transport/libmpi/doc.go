// Package libmpi binds the C API of Open MPI or MPICH. It is empty unless the
// program is built with cgo and the tag openmpi, mpich or mpiabi.
//
// The library runs at MPI_THREAD_MULTIPLE, so any goroutine may call it. A lower level would save
// nothing: MPICH pays 0.01 µs for this one, and Open MPI pays alike at all but MPI_THREAD_SINGLE, which
// no Go process can honour. Its 0.04 µs are spent in posting a receive, which a [Ring] does ahead of time.
//
// C sees Go memory only during a call or while a [Request] has it pinned, and that memory
// holds no pointers; this is what makes the package's use of unsafe sound.
package libmpi

import "errors"

// Packages says what to install for either library.
const Packages = "Open MPI (Debian: libopenmpi-dev) or MPICH (libmpich-dev), with a C compiler and pkg-config"

// ErrNotBuilt is the answer of a program that links neither library.
var ErrNotBuilt = errors.New("this program was built without nativedev: install " + Packages +
	", and build it with CGO_ENABLED=1 go build -tags openmpi or -tags mpich")
