// Package mpjbuf is the buffering layer of MPJ Go.
//
// A [Buffer] gathers typed sections and Go values into one message. A [Block] is
// pooled direct memory: it lies outside the Go heap, so the collector neither
// scans nor counts it, and C may keep its address.
package mpjbuf

import (
	"errors"

	"github.com/mpjgo/mpj/internal/data/datatype"
)

// Errors for use with errors.Is.
var (
	// ErrType reports a type that cannot be sent, or two types that differ. It is mpi.ErrType.
	ErrType = datatype.ErrType
	// ErrCount reports a count, size or offset that is negative or does not fit. It is mpi.ErrCount.
	ErrCount = datatype.ErrCount
	// ErrState reports a Buffer that is used after Free, written after Commit, or read before it.
	ErrState = errors.New("wrong buffer state")
	// ErrCorrupt reports bytes that are not the encoding of a Buffer.
	ErrCorrupt = errors.New("corrupt buffer")
)
