// Package beater sends heartbeats from a thread outside Go's scheduler, for a
// process that has no agent to answer for it.
package beater
