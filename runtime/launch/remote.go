package launch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/mpjgo/mpj/internal/transport/secure"
	"github.com/mpjgo/mpj/runtime/internal/agent"
	"github.com/mpjgo/mpj/runtime/internal/hosts"
)

// connectRemote logs in to the host and starts an agent there.
func (n *node) connectRemote() (io.ReadWriteCloser, error) {
	j := n.job
	uname, err := n.logIn()
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(j.starting, n.login.kill)()
	platform, err := platformOf(uname)
	if err != nil {
		return nil, err
	}
	j.log("%s is %s", n.Name, platform)
	first, err := n.choose(platform)
	if err != nil {
		return nil, err
	}
	n.login.expectWithin(j.setup.Heartbeat)
	defer n.login.expectWithin(0)
	// We know that ssh encrypts, but not that the user's command does.
	var key secure.Key
	var public string
	if j.config.SSH != "" && !j.config.Plaintext {
		if key, err = secure.NewKey(); err != nil {
			return nil, err
		}
		public = " " + key.Public().String()
	}
	fmt.Fprintf(n.login, "%s %d%s\n", first.Hash, first.Size, public)
	line, err := n.login.await(needLine, agent.Greeting)
	if err == nil && line == needLine {
		if err = j.ship(n.login, first, n.Name); err == nil {
			line, err = n.login.await(agent.Greeting)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s did not come up there: %w%s", first.Name, err, n.login.explain())
	}
	var agentKey string
	if n.pool, agentKey, _ = strings.Cut(strings.TrimPrefix(line, agent.Greeting), " "); public == "" {
		return n.login.conn(), nil
	}
	return n.answerAgent(key, agentKey)
}

// answerAgent encrypts the login's streams.
func (n *node) answerAgent(key secure.Key, agentKey string) (io.ReadWriteCloser, error) {
	public, err := secure.ParsePublicKey(agentKey)
	if err == nil {
		n.call, _, err = agent.Party(key, false).Answer(secure.Over(n.login.conn()), func(secure.PublicKey) []byte { return key.Secret(public) })
	}
	if err != nil {
		return nil, fmt.Errorf("the handshake with its agent failed: %w%s", err, n.login.explain())
	}
	return n.call, nil
}

// logIn starts ssh, and returns what uname says on the host.
func (n *node) logIn() (string, error) {
	j := n.job
	select {
	case j.logins <- struct{}{}:
		defer func() { <-j.logins }()
	case <-j.starting.Done():
		return "", j.starting.Err()
	}
	j.log("logging in to %s", n.Target())
	cmd, err := j.sshLogin(n.Host)
	if err == nil {
		n.login, err = startLogin(launcherSSH, cmd)
	}
	if err != nil {
		return "", err
	}
	defer context.AfterFunc(j.starting, n.login.kill)()
	n.login.expectWithin(j.setup.Heartbeat)
	defer n.login.expectWithin(0)
	line, err := n.login.await(hostLine)
	if err != nil {
		if j.starting.Err() == nil { // else we have ended the login ourselves
			n.markUnreachable()
		}
		return "", fmt.Errorf("cannot log in to %s: %w%s", n.Target(), err, n.login.explain())
	}
	return strings.TrimPrefix(line, hostLine), nil
}

// sshLogin returns the ssh that runs bootstrap on h.
func (j *job) sshLogin(h hosts.Host) (*exec.Cmd, error) {
	path, err := exec.LookPath(j.ssh[0])
	if err != nil {
		return nil, fmt.Errorf("%w: install ssh, or name another command with -ssh", err)
	}
	args := slices.Clone(j.ssh[1:])
	if h.Port != 0 {
		end := len(args)
		if end > 0 && args[end-1] == "--" {
			end--
		}
		args = slices.Insert(args, end, "-p", strconv.Itoa(h.Port))
	}
	cmd := shielded(path, append(args, h.Target(), bootstrap))
	signalOnOurDeath(cmd, syscall.SIGKILL)
	return cmd, nil
}

// choose settles what the host runs and is offered, and returns the file that will be its agent.
func (n *node) choose(platform string) (shipment, error) {
	p := n.program
	b, err := p.binary(platform)
	if err != nil {
		return shipment{}, err
	}
	t := b.traits()
	offered := n.job.inputs
	switch {
	case p.installed() && !t.agent:
		n.launch.Path = []byte(p.name)
	case t.platform != "" && t.platform != platform:
		return shipment{}, fmt.Errorf("the host is %s and %s is built for %s: name its package, and mpjrun builds it for each host",
			platform, b.Name, t.platform)
	default:
		offered = append([]shipment{b.shipment}, offered...)
	}
	if n.shipments, err = hashed(offered); err != nil {
		return shipment{}, err
	}
	// The agent starts before -x takes effect, so a program that needs it to load cannot be one.
	needsLibraries := slices.ContainsFunc(n.launch.Env, func(entry []byte) bool { return bytes.HasPrefix(entry, []byte("LD_LIBRARY_PATH=")) })
	// Nor can one that is to stay private, since srun may carry the agent in the clear.
	private := n.job.slurm != nil && !n.job.config.Plaintext
	if t.agent && (!needsLibraries && !private || platform != ours) {
		return n.shipments[0], nil
	}
	if platform != ours {
		return shipment{}, fmt.Errorf("the host is %s, where this mpjrun (%s) cannot run %s for you: name a Go program that imports this release of mpi",
			platform, ours, b.Name)
	}
	if b, err = self(); err != nil {
		return shipment{}, err
	}
	s := b.shipment
	s.File, err = s.hash()
	return s, err
}

// platformOf turns the output of uname -sm into Go's name for the platform.
func platformOf(uname string) (string, error) {
	system, machine, _ := strings.Cut(strings.ToLower(uname), " ")
	switch {
	case machine == "x86_64":
		machine = "amd64"
	case machine == "aarch64":
		machine = "arm64"
	case machine == "loongarch64":
		machine = "loong64"
	case machine == "i386" || machine == "i686":
		machine = "386"
	case strings.HasPrefix(machine, "armv"):
		machine = "arm"
	}
	if !slices.Contains([]string{"linux", "darwin", "freebsd", "netbsd", "openbsd"}, system) ||
		!slices.Contains([]string{"amd64", "arm64", "386", "arm", "loong64", "ppc64", "ppc64le", "riscv64", "s390x"}, machine) {
		return "", fmt.Errorf("the host calls itself %.80q, which is no platform that mpjrun can start a job on", uname)
	}
	return system + "/" + machine, nil
}

// sshCommand returns the words that come before HOST and COMMAND. The user's
// text is a file's name, or else words, which quotes may hold together.
func sshCommand(text string) ([]string, error) {
	if text == "" {
		return []string{"ssh", "-T", "-x", "--"}, nil
	}
	if info, err := os.Stat(text); err == nil && !info.IsDir() && filepath.Base(text) != text {
		return []string{text}, nil
	}
	var words []string
	var quote byte
	inWord := false
	for _, c := range []byte(text) {
		if quote == 0 && (c == ' ' || c == '\t') {
			inWord = false
			continue
		}
		if !inWord {
			words, inWord = append(words, ""), true
		}
		switch {
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case c == quote:
			quote = 0
		default:
			words[len(words)-1] += string([]byte{c})
		}
	}
	if quote != 0 || len(words) == 0 {
		return nil, errors.New(`-ssh needs a command with closed quotes, such as "ssh -p 2222"`)
	}
	return words, nil
}
