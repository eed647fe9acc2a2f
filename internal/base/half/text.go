package half

import (
	"encoding/json"
	"fmt"
)

// In text, both types are the float32 that they stand for, and not their bits.

// Format implements fmt.Formatter.
func (h Float16) Format(s fmt.State, verb rune) {
	fmt.Fprintf(s, fmt.FormatString(s, verb), h.Float32())
}

// Format implements fmt.Formatter.
func (h BFloat16) Format(s fmt.State, verb rune) {
	fmt.Fprintf(s, fmt.FormatString(s, verb), h.Float32())
}

// MarshalJSON implements json.Marshaler.
func (h Float16) MarshalJSON() ([]byte, error) { return json.Marshal(h.Float32()) }

// MarshalJSON implements json.Marshaler.
func (h BFloat16) MarshalJSON() ([]byte, error) { return json.Marshal(h.Float32()) }

// UnmarshalJSON implements json.Unmarshaler.
func (h *Float16) UnmarshalJSON(text []byte) error {
	f := h.Float32()
	err := json.Unmarshal(text, &f)
	*h = NewFloat16(f)
	return err
}

// UnmarshalJSON implements json.Unmarshaler.
func (h *BFloat16) UnmarshalJSON(text []byte) error {
	f := h.Float32()
	err := json.Unmarshal(text, &f)
	*h = NewBFloat16(f)
	return err
}
