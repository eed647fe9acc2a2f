package main

import "github.com/mpjgo/mpj/shmem"

func main() {
	// The page's block.
}
