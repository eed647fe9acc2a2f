package coll

// Barrier by dissemination: any p. ⌈log p⌉ steps, p⌈log p⌉ messages in all.
func barrierDissemination(s stage) {
	for distance := 1; distance < s.size; distance *= 2 {
		s.shift(s.ahead(distance), ref{}, s.ahead(-distance), ref{})
	}
}
