// Mpjvet finds mistakes in MPJ Go programs: ranks that write a variable which
// they share, and errors or requests that are ignored.
//
// Usage:
//
//	mpjvet ./...
//	go vet -vettool="$(command -v mpjvet)" ./...
//
// docs/shared-variables.md says what it reports and what it does not.
package main

import (
	"golang.org/x/tools/go/analysis/multichecker"

	"github.com/mpjgo/mpj/cmd/internal/vet"
)

func main() { multichecker.Main(vet.Shared, vet.Ignored) }
