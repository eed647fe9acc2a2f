package fileio

import (
	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/xdev"
)

const StripeSize = stripeSize

// SendStrayData sends a rank bytes that it will take for the caller's next piece.
func (f *File) SendStrayData(to int, data []byte) error {
	_, err := f.comm.Do(message(core.Standard, to, dataTag, xdev.Contiguous(data)))
	return err
}
