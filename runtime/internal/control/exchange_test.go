package control

import (
	"bytes"
	"slices"
	"testing"
)

func TestCardsCanBeExchangedAgain(t *testing.T) {
	var got, want [][]byte
	c := NewCoordinator(2, 0, func(m Message) { got = append(got, m.Data) })
	for round := range byte(3) {
		cards := [][]byte{{round, 0}, {round, 1}}
		c.Handle(Message{Kind: Card, Process: 1, Data: cards[1]})
		c.Handle(Message{Kind: Card, Process: 0, Data: cards[0]})
		want = append(want, JoinCards(cards))
	}
	if !slices.EqualFunc(got, want, bytes.Equal) {
		t.Errorf("got the tables %v, want %v", got, want)
	}
}
