package datatype_test

import (
	"fmt"
	"log"

	"github.com/mpjgo/mpj/internal/data/datatype"
)

func ExampleCopy() {
	letter, err := datatype.Of[byte]()
	if err != nil {
		log.Fatal(err)
	}
	everyOther, err := datatype.Vector(3, 1, 2, letter)
	if err != nil {
		log.Fatal(err)
	}
	backwards, err := datatype.IndexedBlock(1, []int{4, 3, 0}, letter)
	if err != nil {
		log.Fatal(err)
	}
	dst := []byte(".....")
	datatype.Copy(dst, backwards, 0, []byte("a-b-c"), everyOther, 0, everyOther.Size())
	fmt.Printf("%s\n", dst)
	// Output: c..ba
}
