package coll

// Exchange sends and receives the listed blocks all at once: gathers, scatters,
// neighbourhoods, and most collectives between two groups. One step, but a root
// handles p messages. Empty blocks travel too, so that wrong counts are noticed.
func exchange(k *call) {
	for _, b := range k.Recvs {
		k.recvBlock(b)
	}
	for _, b := range k.Sends {
		k.sendBlock(b)
	}
	k.wait()
}
