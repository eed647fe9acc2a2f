package coll

import "github.com/mpjgo/mpj/xdev"

// Barrier by dissemination: any p. ⌈log p⌉ steps, p⌈log p⌉ messages in all.
func barrierDissemination(k *call) {
	for distance := 1; distance < k.size; distance *= 2 {
		k.recv(k.ahead(-distance), xdev.Buffer{})
		k.sendWait(k.ahead(distance), nil)
	}
}
