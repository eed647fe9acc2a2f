package smpdev

//go:noescape
func prefetchToRead(s *slot)

//go:noescape
func prefetchToWrite(s *slot)
