//go:build unix && !linux

package rma

// Not all of these systems have the flag.
const mapNoReserve = 0
