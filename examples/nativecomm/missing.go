//go:build !(cgo && (openmpi || mpich || mpiabi))

// Nativecomm passes a communicator to C. It needs the build tag openmpi or mpich.
package main

import "log"

func main() {
	log.Fatal("this example calls C: run it with mpjrun -np 4 -dev nativedev ./examples/nativecomm")
}
