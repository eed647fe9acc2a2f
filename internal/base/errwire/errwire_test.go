package errwire

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"syscall"
	"testing"
)

// send returns err as another process gets it.
func send(t *testing.T, err error) error {
	data, _ := json.Marshal(Of(err))
	var got *Error
	if err := json.Unmarshal(data, &got); err != nil {
		t.Fatal(err)
	}
	return got.Err()
}

type textual string

func (e textual) Error() string { return string(e) }

func TestTextAndIdentitySurviveTwoHops(t *testing.T) {
	errOwn := errors.New("own")
	sent := errors.Join(&fs.PathError{Op: "open", Path: "caf\xe9", Err: syscall.ENOENT}, fmt.Errorf("then: %w", errOwn))
	got := send(t, fmt.Errorf("relayed: %w", send(t, sent)))
	if want := "relayed: " + sent.Error(); got.Error() != want {
		t.Errorf("the text is %q, want %q", got, want)
	}
	for target, want := range map[error]bool{
		errOwn: true, syscall.ENOENT: true, fs.ErrNotExist: true,
		textual("own"): false, syscall.EIO: false, fs.ErrExist: false, io.EOF: false,
	} {
		if errors.Is(got, target) != want {
			t.Errorf("errors.Is is not %t for the %T %[2]q", want, target)
		}
	}
}

func TestNilErrors(t *testing.T) {
	if err := send(t, nil); err != nil {
		t.Errorf("nil became %#v", err)
	}
	if err := send(t, (*fs.PathError)(nil)); !strings.Contains(err.Error(), "a nil *fs.PathError") {
		t.Errorf("a nil pointer became %q", err)
	}
}
