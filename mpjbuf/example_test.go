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

func ExampleCopy() {
	letter, err := mpjbuf.LayoutOf[byte]()
	if err != nil {
		log.Fatal(err)
	}
	everyOther, err := mpjbuf.Vector(3, 1, 2, letter)
	if err != nil {
		log.Fatal(err)
	}
	backwards, err := mpjbuf.IndexedBlock(1, []int{4, 3, 0}, letter)
	if err != nil {
		log.Fatal(err)
	}
	dst := []byte(".....")
	mpjbuf.Copy(dst, backwards, 0, []byte("a-b-c"), everyOther, 0, everyOther.Size())
	fmt.Printf("%s\n", dst)
	// Output: c..ba
}
