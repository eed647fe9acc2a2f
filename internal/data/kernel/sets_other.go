//go:build !amd64 && !arm64

package kernel

var instructionSets []instructionSet
