// Package mpjbuf is the buffering layer of MPJ Go.
//
// A [Block] is pooled direct memory: it lies outside the Go heap, so the
// collector neither scans nor counts it, and C may keep its address. A [Type]
// is the signature of an element type. A [Layout] says where the elements of a
// message lie in a slice, and [Copy] moves data from one layout to another.
// A [Buffer] gathers typed sections and Go values into one message.
package mpjbuf

import "errors"

// Errors for use with errors.Is.
var (
	// ErrType reports a type that cannot be sent, or two types that differ.
	ErrType = errors.New("type mismatch")
	// ErrCount reports a count, size or offset that is negative or does not fit.
	ErrCount = errors.New("invalid count")
	// ErrState reports a Buffer that is used after Free, written after Commit, or read before it.
	ErrState = errors.New("wrong buffer state")
	// ErrCorrupt reports bytes that are not the encoding of a Buffer.
	ErrCorrupt = errors.New("corrupt buffer")
)
