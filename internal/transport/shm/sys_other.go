//go:build !linux

package shm

import (
	"errors"
	"net"
	"os"
)

// No Host is made on these systems, so nothing below is called.
const supported = false

func fileLimit() int64                                    { return 0 }
func createFile(int64) (*os.File, error)                  { return nil, errors.ErrUnsupported }
func rights(uintptr) []byte                               { return nil }
func sealedFile([]byte) (*os.File, error)                 { return nil, errNoFile }
func mapFile(*os.File, int64, int) ([]byte, error)        { return nil, errors.ErrUnsupported }
func mapFileOver(*os.File, int64, []byte) error           { return errors.ErrUnsupported }
func unmap([]byte)                                        {}
func mapZeros([]byte)                                     {}
func credentials(*net.UnixConn) (pid, uid int, err error) { return 0, 0, errors.ErrUnsupported }
func writeWithoutWaiting(*net.UnixConn)                   {}
func admitDescendants(int)                                {}
func readProcess(int, uintptr, []byte) error              { return errors.ErrUnsupported }
func writeProcess(int, uintptr, int, *Source) error       { return errors.ErrUnsupported }
func threadsStopped(int) bool                             { return false }
