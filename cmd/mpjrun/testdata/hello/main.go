// Hello says which architecture it was built for.
package main

import (
	"fmt"
	"runtime"

	"github.com/mpjgo/mpj/runtime/boot"
)

func main() {
	boot.Main(func(r *boot.Rank) error {
		_, err := fmt.Fprintln(r.Stdout, "hello from", runtime.GOARCH)
		return err
	})
}
