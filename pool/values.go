package pool

import (
	"cmp"
	"fmt"

	"github.com/mpjgo/mpj/internal/data/value"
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
func add[T any](vs *values, codec value.Codec[T], v T) {
	vs.Data = codec.Append(vs.Data, v)
	vs.Ends = append(vs.Ends, len(vs.Data))
}

// decode returns a new copy of a value. what names the value in an error.
func decode[T any](what string, codec value.Codec[T], encoding []byte) (T, error) {
	v, err := codec.Decode(encoding)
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
	return signature{encodeZero[In](), encodeZero[Out]()}
}

func encodeZero[T any]() []byte {
	data, err := value.Encode(*new(T))
	if err != nil {
		return value.AppendFailure(nil, err)
	}
	return data
}

// checkSignature returns an error if s has other types, or if these can never be sent.
func checkSignature[In, Out any](s signature) error {
	_, inErr := value.Decode[In](s.Task)
	_, outErr := value.Decode[Out](s.Result)
	return cmp.Or(typeError("the tasks", inErr), typeError("the results", outErr))
}
