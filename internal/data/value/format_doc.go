package value

// # The encoding of a value
//
// An encoding is a hash of the type's definition (8 bytes), the length of its name (4), a form
// (1), the name, and a body.
//
//	form  version                 body
//	0     1, which is still read  a gob stream
//	1     1                       none: the value is nil
//	3     2, which is still read  as below, but a map begins at its length, a time has only its own
//	                              method's bytes, and an error's text has less. The hash has its
//	                              bits inverted
//	4     3, which is written     as below. The hash also covers the lengths of arrays, and where
//	                              each struct ends
//
// A length is an unsigned varint of the length plus 1, and 0 means nil. The decoder checks every
// length against the bytes that are left before it allocates.
//
//	type                         body in version 3
//	a number                     its bytes in the writer's order; 8 for int, uint and uintptr
//	a bool                       0 or 1
//	a string                     a length and the bytes
//	an array or a struct         its parts, without padding or blank fields. A struct whose memory
//	                             is all blank fields is one 0
//	a pointer                    a varint: 0 for nil; 1 and what it points to; or 2 + n for the nth
//	                             pointer or map whose encoding has ended, from 0
//	a slice                      a length and the elements. If they have a fixed size and take 32
//	                             KiB or more, zeros bring the first to a multiple of 8 bytes from
//	                             the hash
//	a map                        as a pointer, to a length and each key with its element
//	a time.Time                  0 for the zero value, or a length, what MarshalBinary writes for it
//	                             in UTC, and a zone
//	a type with its own methods  0 for the zero value, or a length and what the method wrote
//	an interface                 a varint, and then what it stands for: 0 for nil; 1 and an error's
//	                             text; 2, a length, the description of a type, and a value; or 3 + n
//	                             and a value of the nth type described so far, from 0
//
// A type's description, a zone and an error's text are each defined beside the code that writes
// them.
