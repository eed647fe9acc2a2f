package checkpoint

// # The directory of checkpoints
//
// The directory has this layout, which is version 2:
//
//	path                                      what it is
//	checkpoint-00000007/                      a checkpoint. The number has 8 to 18 digits, and the
//	                                          highest is the latest
//	checkpoint-00000007/data/                 the program's files: the folder that Latest returns
//	checkpoint-00000007/mpj-checkpoint.json   the manifest
//	.mpj-partial- and 26 or more of A–Z, 2–7  a checkpoint that is being written or deleted. The
//	                                          next Save removes it
//
// Anything else is left alone. So is a checkpoint- folder without a manifest, though Latest counts
// it as damaged if it has data. The manifest is an object, indented with tabs:
//
//	member   what it is
//	version  2. Latest fails at a later one
//	ranks    how many saved it
//	files    for each regular file, by its percent-encoded path in data: its size in bytes, and
//	         crc32c, with 8 hex digits for each block of 8 MiB
//	crc32c   last: the checksum of the manifest's text, up to the comma before this member
//
// Version 1 still opens. Its files holds a size for each plain path, and it has no checksums.
//
// A file of SaveValue is one of the program's files. It holds the value's encoding and nothing
// else, which internal/data/value describes.
//
// # Pruning
//
// Save deletes damaged checkpoints back to the last whole one, and does not count them among those
// that it keeps. To tell, it reads the one before its own, unless this job has saved or verified
// that, and the files' times are unchanged. An error in reading is not damage, and deletes
// nothing.
//
// # A rank that returns early
//
// Within checkpoint.Save, a rank asks rank 0 before each collective call on a file in the folder,
// which admits the call once all its ranks have asked. A rank also tells rank 0 what it waits for,
// if that has changed in 50 ms.
