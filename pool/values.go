package pool

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"

	"github.com/mpjgo/mpj/internal/base/value"
	"github.com/mpjgo/mpj/mpi"
)

// values is a list of tasks or results. Each is encoded as it is added, so the program
// may reuse its memory at once, and one that cannot be encoded does not affect the others.
type values struct {
	Data []byte
	Ends []int // where each value ends in Data
}

func (vs *values) len() int { return len(vs.Ends) }

func (vs *values) reset() { vs.Data, vs.Ends = vs.Data[:0], vs.Ends[:0] }

// at returns the encoding of value i.
func (vs *values) at(i int) []byte {
	if i == 0 {
		return vs.Data[:vs.Ends[0]]
	}
	return vs.Data[vs.Ends[i-1]:vs.Ends[i]]
}

func (vs *values) addEncoded(encoding []byte) {
	vs.Data = append(vs.Data, encoding...)
	vs.Ends = append(vs.Ends, len(vs.Data))
}

// add appends v to vs. If v cannot be encoded, its place holds the error, which decode returns.
//
// The quickest tasks usually take and give an int or a float64. Those are stored
// as 8 bare bytes, since the general encoding would be half of such a task's cost.
func add[T any](vs *values, v T) {
	switch p := any(&v).(type) {
	case *int:
		vs.Data = binary.LittleEndian.AppendUint64(vs.Data, uint64(*p))
	case *float64:
		vs.Data = binary.LittleEndian.AppendUint64(vs.Data, math.Float64bits(*p))
	default:
		vs.Data = appendValue(vs.Data, v)
	}
	vs.Ends = append(vs.Ends, len(vs.Data))
}

func appendValue[T any](data []byte, v T) []byte {
	data, err := value.Append(data, v)
	if err != nil {
		return value.AppendFailure(data, err)
	}
	return data
}

// decode returns a new copy of a value. what names the value in an error.
func decode[T any](what string, encoding []byte) (v T, err error) {
	switch p := any(&v).(type) {
	case *int:
		n := int64(binary.LittleEndian.Uint64(encoding))
		if *p = int(n); int64(*p) != n {
			err = fmt.Errorf("%d does not fit this host's int; use int64", n)
		}
	case *float64:
		*p = math.Float64frombits(binary.LittleEndian.Uint64(encoding))
	default:
		v, err = value.Decode[T](encoding)
	}
	return v, typeError(what, err)
}

func typeError(what string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %s: %w", mpi.ErrType, what, err)
}

// A signature is the full encodings of a zero task and a zero result, which name their types.
type signature struct{ Task, Result []byte }

func signatureOf[In, Out any]() signature {
	return signature{appendValue(nil, *new(In)), appendValue(nil, *new(Out))}
}

// checkSignature returns an error if s has other types, or if these can never be sent.
func checkSignature[In, Out any](s signature) error {
	_, inErr := value.Decode[In](s.Task)
	_, outErr := value.Decode[Out](s.Result)
	return cmp.Or(typeError("the tasks", inErr), typeError("the results", outErr))
}
