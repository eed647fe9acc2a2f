package gm_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"log"

	"github.com/mpjgo/mpj/gmdev/gm"
)

// Two nodes, which would usually be in two programs, pass one message.
func Example() {
	ctx := context.Background()
	cfg := gm.Config{Key: []byte(rand.Text())}
	var nodes []*gm.Node
	var addresses [][]byte
	for range 2 {
		node, err := gm.Open(cfg)
		if err != nil {
			log.Fatal(err)
		}
		defer node.Close(ctx)
		nodes, addresses = append(nodes, node), append(addresses, node.Address())
	}

	var ports []*gm.Port
	for _, node := range nodes {
		if _, err := node.Join(addresses); err != nil {
			log.Fatal(err)
		}
		port, err := node.OpenPort(2, 16, 16)
		if err != nil {
			log.Fatal(err)
		}
		ports = append(ports, port)
	}

	if err := ports[1].Provide(make([]byte, 64), gm.Low, 0); err != nil {
		log.Fatal(err)
	}
	if err := ports[0].Send([]byte("hello"), gm.Endpoint{Node: 1, Port: 2}, gm.Low, 0); err != nil {
		log.Fatal(err)
	}
	event, err := ports[1].Wait(ctx)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s from node %d\n", event.Data, event.Peer.Node)
	// Output: hello from node 0
}
