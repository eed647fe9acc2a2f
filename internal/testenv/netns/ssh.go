package netns

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mpjgo/mpj/internal/testenv"
)

// SSH is StartSSH for a test, which it skips if OpenSSH is not installed.
func (c *Cluster) SSH(t testing.TB) string {
	t.Helper()
	for _, name := range []string{"ssh", "sshd", "ssh-keygen"} {
		testenv.Program(t, name)
	}
	ssh, err := c.StartSSH()
	if err != nil {
		t.Fatal(err)
	}
	return ssh
}

// StartSSH starts OpenSSH's server on each host, with keys made for the cluster.
// It returns the path of a script, named ssh and alone in its directory, that
// runs the client with those keys and knows the hosts by name.
func (c *Cluster) StartSSH() (string, error) {
	sshd, err := exec.LookPath("sshd")
	if err != nil {
		return "", err
	}
	ssh, err := exec.LookPath("ssh")
	if err != nil {
		return "", err
	}
	key := filepath.Join(c.dir, "key")
	if out, err := exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key).CombinedOutput(); err != nil {
		return "", fmt.Errorf("ssh-keygen: %w: %s", err, out)
	}
	public, err := os.ReadFile(key + ".pub")
	if err != nil {
		return "", err
	}
	var config strings.Builder
	for _, h := range c.Hosts {
		fmt.Fprintf(&config, "Host %s\nHostName %s\n", h.Name, h.Addr(0))
	}
	fmt.Fprintf(&config, "Host *\nIdentityFile %q\nIdentitiesOnly yes\nIdentityAgent none\nBatchMode yes\n"+
		"UserKnownHostsFile %q\nKexAlgorithms curve25519-sha256\n", key, key+".hosts")
	script := filepath.Join(c.dir, "bin", "ssh")
	for path, text := range map[string]string{
		key + ".hosts":  "* " + string(public),
		key + ".config": config.String(),
		script:          fmt.Sprintf("#!/bin/sh\nexec %q -F %q \"$@\"\n", ssh, key+".config"),
	} {
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return "", err
		}
		if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
			return "", err
		}
	}
	if err := os.MkdirAll("/run/sshd", 0o755); err != nil { // sshd does not start without it
		return "", err
	}
	for _, h := range c.Hosts {
		cmd := h.Command(sshd, "-D", "-f", os.DevNull, "-h", key, "-E", filepath.Join(c.dir, h.Name+".log"),
			"-o", "AuthorizedKeysFile="+key+".pub", "-o", "StrictModes=no", "-o", "PidFile=none", "-o", "UsePAM=no",
			"-o", "PasswordAuthentication=no", "-o", "PermitUserRC=no", "-o", "SetEnv=HOME="+h.Home+" TMPDIR="+h.Home)
		if err := cmd.Start(); err != nil {
			return "", err
		}
		h.sshd = cmd
	}
	for _, h := range c.Hosts {
		if err := h.awaitSSH(); err != nil {
			log, _ := os.ReadFile(filepath.Join(c.dir, h.Name+".log"))
			return "", fmt.Errorf("sshd on %s: %w: %s", h.Name, err, log)
		}
	}
	return script, nil
}

func (h *Host) awaitSSH() error {
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		err := h.Do(func() error {
			conn, err := net.Dial("tcp4", "127.0.0.1:22")
			if err == nil {
				conn.Close()
			}
			return err
		})
		if err == nil || time.Now().After(deadline) {
			return err
		}
	}
}
