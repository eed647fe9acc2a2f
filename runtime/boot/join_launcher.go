package boot

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/mpjgo/mpj/internal/transport/secure"
	"github.com/mpjgo/mpj/runtime/internal/control"
)

const (
	// The keys of a process's calling card, before its index, and of process 0's invitation.
	cardKey, invitationKey = "mpj-machine-", "mpj-rendezvous"
	// errorMark begins a value that holds an error, in place of a calling card or an invitation.
	errorMark = "\x00"
	// slowJoin is how long we wait for the other processes before we say so.
	slowJoin = 10 * time.Second
)

// joinLauncher joins the job of mpiexec, mpirun or srun. The launcher only
// arranges a rendezvous, so that such a job starts, fails and ends as any other does.
func joinLauncher(untimed launcher, index, count int) (*member, leaver, error) {
	p, err := readPart(index, count)
	client := &timedLauncher{client: untimed, barrierLimit: p.joinTimeout()}
	v, err := p.shareVenue(client, err)
	if err != nil {
		return nil, nil, err
	}
	m, leave, err := p.meetInvited(v)
	return m, func(f *control.Failure) {
		reports := p.reportsFailure(m)
		if reports {
			printFailure(f)
		}
		leave(f)
		// If these fail the launcher has gone, or kills the job when we exit.
		if f != nil && f.Cause == control.Lost && reports {
			time.Sleep(exitDelay)      // Hydra drops the output that it has not passed on by then
			_ = client.Abort(f.Status) // only the launcher can remove a frozen process
		} else {
			_ = client.Finalize()
		}
	}, err
}

// awaitOthers is a barrier that says why it may be slow. Hydra lets it wait for ever
// for a process that has exited before joining, and has no way to ask which that is.
func (p part) awaitOthers(client exchange, why string) error {
	if p.index <= 1 { // process 0 may be the one
		defer time.AfterFunc(slowJoin, func() {
			printError(fmt.Sprintf("process %d is still waiting for the job to form: %s", p.index, why))
		}).Stop()
	}
	err := client.Barrier()
	if errors.Is(err, errNoAnswer) {
		return fmt.Errorf("the job did not form within %v (MPJ_JOIN_TIMEOUT sets the limit): %s", p.joinTimeout(), why)
	}
	return err
}

// shareVenue has process 0 open a rendezvous, and tells every process of it. A process that cannot take part
// gives the reason as own. Then all return an error, since not every launcher ends a job when one process exits.
func (p part) shareVenue(client exchange, own error) (v venue, err error) {
	key, err := secure.NewKey()
	if err != nil {
		return v, err
	}
	card := callingCard(key)
	if own != nil {
		card = fmt.Sprintf("%sprocess %d cannot start: %.1000v", errorMark, p.index, own)
	}
	if err = client.Put(cardKey+strconv.Itoa(p.index), []byte(card)); err == nil {
		err = p.awaitOthers(client, "a process has not called mpi.Main, or exited before it did")
	}
	if err == nil && p.index == 0 {
		var text string
		if v, text, err = p.inviteAll(client, key); err != nil {
			text = fmt.Sprintf("%s%.2000v", errorMark, err)
		}
		err = client.Put(invitationKey, []byte(text))
	}
	if err == nil {
		err = p.awaitOthers(client, "a process or the launcher has stopped since all called mpi.Main")
	}
	if err != nil {
		return v, cmp.Or(own, err)
	}
	text, err := getText(client, 0, invitationKey)
	if err == nil && p.index != 0 {
		v, err = invited(key, text)
	}
	if err != nil {
		_ = client.Finalize() // or Hydra kills the others before they have said why
	}
	return v, cmp.Or(own, err)
}

// inviteAll is invite for the calling cards that the launcher has.
func (p part) inviteAll(client exchange, key secure.Key) (v venue, invitation string, err error) {
	cards := make([]string, p.count)
	for i := range cards {
		if cards[i], err = getText(client, i, cardKey+strconv.Itoa(i)); err != nil {
			return v, "", err
		}
	}
	return p.invite(key, cards)
}

// getText returns a value, or the error that was put in its place.
func getText(client exchange, process int, key string) (string, error) {
	value, err := client.Get(process, key)
	if reason, failed := strings.CutPrefix(string(value), errorMark); failed {
		return "", errors.New(reason)
	}
	return string(value), err
}
