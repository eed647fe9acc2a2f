package mpjbuf_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/mpjgo/mpj/mpjbuf"
)

func ExampleBuffer() {
	var b mpjbuf.Buffer
	defer b.Free()

	matrix := []float64{
		1, 2, 3,
		4, 5, 6,
	}
	err := errors.Join(
		mpjbuf.GatherStrided(&b, matrix[1:], 2, 1, 3), // the middle column
		mpjbuf.WriteValue(&b, map[string]string{"unit": "kelvin"}),
		b.Commit(),
	)
	if err != nil {
		log.Fatal(err)
	}

	_, err = mpjbuf.Read(&b, make([]int32, 2))
	fmt.Println(err)
	column := make([]float64, 2)
	n, err := mpjbuf.Read(&b, column)
	fmt.Println(n, column, err)
	fmt.Println(mpjbuf.ReadValue[map[string]string](&b))
	// Output:
	// type mismatch: the next section holds float64, not int32
	// 2 [2 5] <nil>
	// map[unit:kelvin] <nil>
}
