package pmi

import (
	"bytes"
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"
)

const greetings = "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=0\ncmd=my_kvsname kvsname=job\n"

// scripted returns a connection to a launcher that gives these replies, and what it is sent.
func scripted(replies string) (io.ReadWriter, *bytes.Buffer) {
	sent := new(bytes.Buffer)
	return struct {
		io.Reader
		io.Writer
	}{strings.NewReader(replies), sent}, sent
}

func TestValuesOfAnyLength(t *testing.T) {
	for _, size := range []int{0, 1, piece, piece + 1, 2 * piece, 3000} {
		value := bytes.Repeat([]byte("\n =\xff"), size)[:size]
		conn, sent := scripted(greetings + strings.Repeat("cmd=put_result rc=0 msg=success\n", 30))
		c, err := Open(conn)
		if err == nil {
			err = c.Put("k", value)
		}
		if err != nil {
			t.Fatal(err)
		}
		replies := greetings
		for _, put := range regexp.MustCompile(`cmd=put kvsname=job key=k\.\d+ value=(\w{1,255})\n`).FindAllStringSubmatch(sent.String(), -1) {
			replies += fmt.Sprintf("cmd=get_result rc=0 msg=success value=%s\n", put[1])
		}
		if got, err := get(replies); err != nil || !bytes.Equal(got, value) {
			t.Errorf("%d bytes come back as %q, %v", size, got, err)
		}
	}
}

func get(replies string) ([]byte, error) {
	conn, _ := scripted(replies)
	c, err := Open(conn)
	if err != nil {
		return nil, err
	}
	return c.Get("k")
}

func TestBadReplies(t *testing.T) {
	for reply, want := range map[string]string{
		"":                                     "no reply",
		strings.Repeat("x", 2*maxLine):         "no reply",
		"cmd=barrier_out\n":                    "not get_result",
		"cmd=get_result rc=-1 msg=not_found\n": "not_found",
		"cmd=get_result rc=0 value=zunhexed\n": "damaged",
	} {
		if _, err := get(greetings + reply); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.50q: %v, want %q", reply, err, want)
		}
	}
}

func FuzzReplies(f *testing.F) {
	f.Add(greetings + "cmd=get_result rc=0 value=m00\ncmd=get_result value=zff\n")
	f.Fuzz(func(t *testing.T, replies string) {
		if value, err := get(replies); err == nil && (2*len(value) > len(replies) || !strings.Contains(replies, "value=z")) {
			t.Fatalf("got %q from nowhere", value)
		}
	})
}
