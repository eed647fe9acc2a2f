package main

import (
	"testing"

	"github.com/mpjgo/mpj/internal/testenv/programs"
)

func TestEveryRankGreets(t *testing.T) {
	programs.OnEveryDevice(t, 1, hello, "hello from rank 0 of 1, who heard from rank 0\n")
	programs.OnEveryDevice(t, 3, hello,
		"hello from rank 0 of 3, who heard from rank 2\n",
		"hello from rank 1 of 3, who heard from rank 0\n",
		"hello from rank 2 of 3, who heard from rank 1\n")
}
