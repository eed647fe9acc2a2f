// Package mixed runs a rank of mpi.MainMixed. Each of its calls is the MPI library's call of the same
// name, so that the other ranks may be written in any language. docs/mixed.md has the rules.
//
// The rank keeps its engine, for requests and for waiting, but that delegates every message (device.go,
// transfer.go). Package core hands over collectives (collective.go) and constructors (comm.go).
package mixed
