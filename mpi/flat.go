package mpi

import (
	"fmt"
	"reflect"
	"sync"

	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/data/datatype"
)

// Flat returns the memory of s as a slice of its parts, with no copy: a [][3]float64,
// or a []struct{ X, Y float64 }, as a []float64. Built-in operations such as [Sum] then
// apply to it. It is [ErrType] unless a T is nothing but Es.
func Flat[E, T any](s []T) ([]E, error) {
	err, known := flatErrors.Load((*func(E, T))(nil))
	if !known {
		err, _ = flatErrors.LoadOrStore((*func(E, T))(nil), checkFlat[E, T]())
	}
	if err != nil {
		return nil, failLocal("Flat", err.(error))
	}
	return raw.Slice[E](raw.Bytes(s)), nil
}

// flatErrors holds the results of checkFlat, each under a nil pointer of a type that names E and T.
var flatErrors sync.Map

func checkFlat[E, T any]() error {
	whole, err := datatype.TypeOf[T]()
	if err != nil {
		return err
	}
	part, err := datatype.Of[E]()
	if err != nil {
		return err
	}
	e, t := reflect.TypeFor[E](), reflect.TypeFor[T]()
	if whole.Size()%part.Size() != 0 || e.Align() > t.Align() || datatype.Check(part, whole, whole.Size(), whole.Size()/part.Size()) != nil {
		return fmt.Errorf("%w: %v is not made of %v alone; pick its fields with a datatype", ErrType, t, e)
	}
	return nil
}
