// Scale does a barrier, and prints what that has cost each host: its sockets,
// and the private memory (KiB) and CPU time (µs) of its process and its agent.
package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/mpjgo/mpj/mpi"
)

func main() {
	var once sync.Once
	mpi.Main(func(world *mpi.Comm) error {
		err := world.Barrier()
		once.Do(report)
		return err
	})
}

func report() {
	sockets, memory, cpu := 0, 0, 0
	for _, pid := range []int{os.Getpid(), os.Getppid()} {
		dir := fmt.Sprint("/proc/", pid)
		files, _ := filepath.Glob(dir + "/fd/*")
		for _, file := range files {
			if target, _ := os.Readlink(file); strings.HasPrefix(target, "socket:") {
				sockets++
			}
		}
		memory += numberAfter(dir+"/status", "RssAnon:")
		threads, _ := filepath.Glob(dir + "/task/*/schedstat")
		for _, thread := range threads {
			cpu += numberAfter(thread, "") / 1000
		}
	}
	fmt.Println(sockets, memory, cpu)
}

func numberAfter(file, label string) (n int) {
	text, _ := os.ReadFile(file)
	_, rest, _ := strings.Cut(string(text), label)
	fmt.Sscan(rest, &n)
	return n
}
