package fileio

// # Collective reads and writes
//
// A rank whose runs in the file average 32 KiB or more reads them itself. It also writes them
// itself on one host; on several, it writes only the whole pages of a single run. Everything else
// goes in two phases. The file is cut into stripes of 512 KiB, which are dealt in turn to the
// aggregators: up to 4 ranks a host, and 64 in all. An aggregator collects the pieces of a stripe,
// and writes only the bytes that it was sent.
//
// # Network file systems
//
// A host of NFS, SMB, 9P or FUSE caches sizes, missing names and pages. On Linux, each call asks
// the server for the size, and for a name that seems missing. If several hosts can write the file,
// a call also drops its host's pages first, and flushes what it writes. No two hosts write within
// one page at a time: a collective write gives each page to one rank, and WriteAt locks its pages.
// So many small WriteAts are slow there; use WriteAtAll.
//
// # Whether all hosts see one file
//
// Hosts compare the size, the modification time and, unless the file is write-only, 4 KiB of each
// end. Identical copies, such as those of -files, can be read: if their times differ, FileOpen
// first reads them whole to compare them. For writing, hosts must also see an empty file that rank
// 0 briefly makes in the same folder, if the folder allows that.
