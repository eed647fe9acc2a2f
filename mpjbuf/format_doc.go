package mpjbuf

// # The encoding of a Buffer, version 1
//
// Integers are little-endian, except the byte order mark and the elements, which are in the
// writer's order.
//
//	offset  bytes  content
//	0       4      MPJB
//	4       4      version
//	8       4      CRC-32C of everything from offset 12
//	12      4      byte order mark, 0x01020304
//	16      8      length of the static part
//	24      8      length of the dynamic part
//	32             the static part, then the dynamic part
//
// Each part is a run of sections: a type (8 bytes), a count (8), the elements, and zeros up to a
// multiple of 8 bytes.
//
// The low 32 bits of a type are its size. The high 32 are the reflect.Kind of a primitive, 0x100
// for packed data, or 0x101 for the bytes of a value. For any other type they are a 1 and then the
// top 31 of the 61 bits of Σ type · B^(offset + 1) mod (2⁶¹ − 1), summed over its primitives, with
// B = 0x1e3779b97f4a7c15. Two different structs of one size thus match by accident about once in
// 2³¹.
//
// The dynamic part has one section for each value, encoded as internal/data/value/format_doc.go
// says.
//
// The checksum finds accidents. It does not make a buffer safe for input from an adversary, since
// encoding/gob and the types' own methods read parts of it.
