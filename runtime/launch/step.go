package launch

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/mpjgo/mpj/runtime/internal/agent"
)

// A step is one run of srun, with a task on each node. Its standard streams are shared by all
// tasks and may be overheard, so they only bring the agents up. Each agent then calls back.
type step struct {
	job   *job
	nodes []*node
	named map[string]*node // by Slurm's name, in lower case
	login *login
}

// taskEnded matches srun's report of a task that failed or was killed. The step's other tasks go on, so its output does not end.
var taskEnded = regexp.MustCompile(`error: \S+: tasks? \d\S*: .*\n`)

// start brings every node's agent to call board, or fails the job.
func (s *step) start(board *switchboard) {
	err := s.run()
	if err == nil {
		defer context.AfterFunc(s.job.starting, s.login.kill)()
		s.login.killOn(taskEnded)
		err = s.bringUp(board)
		s.login.killOn(nil)
	}
	if err != nil && s.job.starting.Err() == nil {
		s.job.failNodes(s.nodes, err)
	}
}

func (s *step) run() error {
	s.job.log("starting a step on %s", listNames(s.nodes))
	cmd, err := s.job.slurm.command(s.nodes, s.job.program.folder)
	if err == nil {
		s.login, err = startLogin(launcherSrun, cmd)
	}
	return err
}

func (s *step) bringUp(board *switchboard) error {
	unames, err := s.ask("", nil)
	if err != nil {
		return err
	}
	agents := map[string]shipment{} // by what uname says
	for _, n := range s.nodes {
		platform, err := platformOf(unames[n])
		if err == nil {
			agents[unames[n]], err = n.choose(platform)
		}
		if err != nil {
			return n.cannotStart(err)
		}
	}
	for uname, file := range agents {
		answers, err := s.ask(fmt.Sprintln("offer", file.Size, file.Hash, uname), nil)
		if err == nil && slices.Contains(slices.Collect(maps.Values(answers)), needLine) {
			_, err = s.ask(fmt.Sprintln("take", file.Size), &file)
		}
		if err != nil {
			return err
		}
	}
	cards, err := s.ask("run\n", nil)
	if err != nil {
		return err
	}
	for n, card := range cards {
		var key string
		key, n.pool, _ = strings.Cut(card, " ")
		if err := board.expect(n, key); err != nil {
			return n.cannotStart(err)
		}
	}
	invitation, err := json.Marshal(board.invitation)
	if err == nil {
		_, err = s.ask(string(invitation)+"\n", nil)
	}
	return err
}

// ask gives all nodes an order, followed by the bytes of file if there is one, and returns their answers.
func (s *step) ask(order string, file *shipment) (map[*node]string, error) {
	s.login.expectWithin(s.job.setup.Heartbeat)
	defer s.login.expectWithin(0)
	// Answers are read meanwhile, since a node may fail in mid-file. If a write fails, they show why.
	shipped := make(chan error, 1)
	go func() {
		_, err := fmt.Fprint(s.login, order)
		if err == nil && file != nil {
			err = s.job.ship(s.login, *file, listNames(s.nodes))
		}
		if shipped <- err; err != nil {
			s.login.in.Close()
		}
	}()
	answers := map[*node]string{}
	for len(answers) < len(s.nodes) {
		line, err := s.login.await(agent.NodeLine)
		if err != nil {
			if refusal := s.refusal(answers); refusal != nil {
				return nil, refusal
			}
			return nil, s.blame(answers, err)
		}
		s.login.renew()
		name, answer, _ := strings.Cut(strings.TrimPrefix(line, agent.NodeLine), " ")
		n := s.named[strings.ToLower(name)]
		if n == nil {
			return nil, fmt.Errorf("srun started a task on %.80q, which was not asked for", name)
		}
		answers[n] = answer
	}
	if err := s.refusal(answers); err != nil {
		return nil, err
	}
	return answers, <-shipped
}

// refusal returns the first failure among the answers. A restart leaves out the nodes that
// failed, unless all did: then the fault is more likely ours, as with a firewall on this host.
func (s *step) refusal(answers map[*node]string) error {
	failed := slices.DeleteFunc(slices.Clone(s.nodes), func(n *node) bool { return !strings.HasPrefix(answers[n], agent.Failed) })
	if len(failed) == 0 {
		return nil
	}
	for _, n := range failed {
		if answers[n] == agent.Failed+terminated {
			s.job.final.Store(true)
		} else if len(failed) < len(answers) {
			n.markUnreachable()
		}
	}
	return failed[0].cannotStart(errors.New(strings.TrimPrefix(answers[failed[0]], agent.Failed)))
}

// lastWords returns what srun says of a task whose link has just broken, to end a message with.
func (s *step) lastWords() string {
	time.Sleep(exitWait / 5)
	s.login.mu.Lock()
	defer s.login.mu.Unlock()
	return s.login.saidLocked()
}

// blame explains why srun has ended or fallen silent. One node can fail a whole step, so a restart
// leaves out those that srun names, or else those that have not answered, if others have.
func (s *step) blame(answers map[*node]string, cause error) error {
	explanation := s.login.explain()
	silent := slices.DeleteFunc(slices.Clone(s.nodes), func(n *node) bool { return answers[n] != "" })
	var lost []*node
	for word := range strings.FieldsFuncSeq(strings.ToLower(explanation), func(c rune) bool { return unicode.IsSpace(c) || c == ':' || c == ',' }) {
		if n := s.named[word]; n != nil && answers[n] == "" && !slices.Contains(lost, n) {
			lost = append(lost, n)
		}
	}
	if lost == nil && len(answers) > 0 {
		lost = silent
	}
	for _, n := range lost {
		if s.job.starting.Err() == nil { // else we have ended the step ourselves
			n.markUnreachable()
		}
	}
	return fmt.Errorf("srun cannot start an agent on %s: %w%s", cmp.Or(listNames(lost), listNames(silent)), cause, explanation)
}

// listNames names the first few nodes.
func listNames(nodes []*node) string {
	const most = 5
	var names []string
	for _, n := range nodes[:min(len(nodes), most)] {
		names = append(names, n.Name)
	}
	if len(nodes) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(nodes)-most)
	}
	return strings.Join(names, ", ")
}
