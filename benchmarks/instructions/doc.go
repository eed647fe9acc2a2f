// Package instructions counts the instructions of the smallest calls with callgrind, and holds
// them to a budget. Unlike a time, a count does not change with the load on the machine.
//
//	MPJ_TEST_LONG=1 go test -v ./benchmarks/instructions
package instructions
