package agent

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/mpjgo/mpj/internal/transport/secure"
	"github.com/mpjgo/mpj/runtime/internal/control"
	"github.com/mpjgo/mpj/runtime/internal/hosts"
)

// EnvNode makes an agent call the launcher back, since it shares its standard streams
// with other nodes' agents, and they may cross the network in the clear. It holds the node's name.
const EnvNode = "MPJ_AGENT_NODE"

// EnvKey makes an agent encrypt its standard streams, since the remote shell may not. It holds the launcher's public key.
const EnvKey = "MPJ_AGENT_KEY"

// NodeLine begins each line from such a node. The node's name follows, and then an answer, or Failed and the cause.
const (
	NodeLine = "MPJ-NODE "
	Failed   = "! "
)

// An Invitation tells agents where to call. It is sent as one line of JSON, and holds no secret.
type Invitation struct {
	Key       secure.PublicKey `json:"key"`
	Addresses []string         `json:"addresses"`
	Plaintext bool             `json:"plaintext,omitempty"`
	Limit     time.Duration    `json:"limit,omitempty"` // how long to try; zero for ever
}

// Party returns either end of a call. Each introduces itself by its public key.
func Party(key secure.Key, plaintext bool) secure.Party[secure.PublicKey] {
	return secure.Party[secure.PublicKey]{
		Protocol: secure.Protocol{Name: 'A', Version: control.Version}, Encryption: secure.Always.Unless(plaintext), Intro: key.Public(),
	}
}

// callBack tells its public key and its pool on standard output, reads an invitation, and follows it.
func callBack(node string) (_ io.ReadWriteCloser, err error) {
	say := func(answer string) { fmt.Printf("\n%s%s %s\n", NodeLine, node, answer) }
	defer func() {
		if err != nil {
			say(Failed + err.Error())
		}
	}()
	key, err := secure.NewKey()
	if err != nil {
		return nil, err
	}
	say(key.Public().String() + " " + hosts.Pool())
	var invitation Invitation
	if err := json.NewDecoder(bufio.NewReader(os.Stdin)).Decode(&invitation); err != nil {
		return nil, fmt.Errorf("no invitation from mpjrun: %w", err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	if invitation.Limit > 0 {
		defer time.AfterFunc(invitation.Limit, cancel).Stop()
	}
	dialer := secure.Dialer[secure.PublicKey]{Party: Party(key, invitation.Plaintext), Secret: key.Secret(invitation.Key)}
	conn, _, err := dialer.Dial(ctx, invitation.Addresses)
	if err != nil {
		return nil, fmt.Errorf("its agent cannot reach mpjrun; %w; give -ports a range that the firewall passes, or use -launcher ssh", err)
	}
	say("called")
	return conn, nil
}

// greetEncrypted tells its public key after its pool, and then calls the launcher over streams.
func greetEncrypted(streams io.ReadWriteCloser, launcherKey string) (io.ReadWriteCloser, error) {
	launcher, err := secure.ParsePublicKey(launcherKey)
	if err != nil {
		return nil, err
	}
	key, err := secure.NewKey()
	if err != nil {
		return nil, err
	}
	fmt.Printf("\n%s%s %s\n", Greeting, hosts.Pool(), key.Public())
	call, _, err := Party(key, false).Greet(secure.Over(streams), key.Secret(launcher))
	if err != nil {
		return nil, err
	}
	return call.Commit()
}
