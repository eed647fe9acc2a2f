package machines

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/mpjgo/mpj/xdev"
)

// A parser reads the entries of a machines file. It accepts the grammars of Open
// MPI's hostfile, Hydra's machinefile, and the node files of PBS, LSF and SGE.
type parser struct {
	list
	allocation []Host
	line       int
	excluded   []Host
	unnamed    []unnamedHosts
	warnings   []string
	warned     map[string]bool // by kind
}

// unnamedHosts is a +e entry: hosts of the allocation that no other entry names.
// They are chosen at the end of the file.
type unnamedHosts struct {
	line     int
	position int // in the list
	count    int // zero for all
	options  []string
}

func (p *parser) warn(kind, format string, args ...any) {
	if !p.warned[kind] {
		p.warned[kind] = true
		p.warnings = append(p.warnings, fmt.Sprintf("line %d: ", p.line)+fmt.Sprintf(format, args...))
	}
}

func (p *parser) parseEntry(words []string) error {
	if len(words) == 0 {
		return nil
	}
	first := strings.ToLower(words[0])
	switch {
	case first[0] == '^':
		h, err := parseHost(first[1:])
		p.excluded = append(p.excluded, h)
		return err
	case first == "+e" || strings.HasPrefix(first, "+e:"):
		return p.parseUnnamed(first, words[1:])
	case first[0] != '+' && len(words) > 2 && isLSFList(words):
		return p.addPairs(words)
	case first == "rank" && len(words) > 1:
		if rank, host, ok := strings.Cut(words[1], "="); ok && isDigits(rank) {
			p.warn("rank", "only the hosts of a rankfile are used: each gets a block of ranks, and -bind pins them")
			return p.addHost(host, []string{"slots=1"})
		}
	}
	return p.addHost(words[0], words[1:])
}

func (p *parser) parseUnnamed(word string, options []string) (err error) {
	if p.allocation == nil {
		return errNoAllocation(word)
	}
	entry := unnamedHosts{line: p.line, position: len(p.hosts), options: options}
	if _, number, ok := strings.Cut(word, ":"); ok {
		entry.count, err = count("the number of hosts", number)
	}
	p.unnamed = append(p.unnamed, entry)
	return err
}

func errNoAllocation(word string) error {
	return fmt.Errorf("%.80q stands for hosts of a scheduler's allocation, and there is none here: name the hosts", word)
}

func (p *parser) addHost(word string, options []string) error {
	if index, relative := strings.CutPrefix(strings.ToLower(word), "+n"); relative {
		if p.allocation == nil {
			return errNoAllocation(word)
		}
		i, err := parseNumber("the index after +n", index, 0, len(p.allocation)-1)
		if err != nil {
			return err
		}
		return p.addAllocated(p.allocation[i], options)
	}
	h, err := parseHost(p.trimHydraFields(word))
	if err == nil {
		err = p.parseOptions(&h, options)
	}
	if err != nil {
		return err
	}
	return p.add(h)
}

// addAllocated adds a host of the allocation, with its slots there unless options give others.
func (p *parser) addAllocated(h Host, options []string) error {
	counted := h.Counted
	h.Counted = false
	if err := p.parseOptions(&h, options); err != nil {
		return err
	}
	h.Counted = h.Counted || counted
	return p.add(h)
}

// trimHydraFields drops what Hydra skips: an empty count, or more fields after the count.
func (p *parser) trimHydraFields(word string) string {
	name, rest, found := strings.Cut(word, ":")
	slots, _, more := strings.Cut(rest, ":")
	host := name[strings.LastIndexByte(name, '@')+1:]
	if _, err := netip.ParseAddr(host + ":" + rest); !found || err == nil || !plain(host, "") || isDigits(host) {
		return word
	}
	if more && isDigits(slots) {
		name += ":" + slots
	} else if rest != "" {
		return word
	}
	p.warn(":", "%.80q is ignored: write host or host:4", word[len(name):])
	return name
}

func (p *parser) parseOptions(h *Host, words []string) error {
	if len(words) > 0 && isDigits(words[0]) && !h.Counted { // as SGE and LSF give the slots
		if err := p.parseOption(h, "slots="+words[0]); err != nil {
			return err
		}
		if words = words[1:]; len(words) > 0 && strings.Contains(words[0], "@") && !strings.Contains(words[0], "=") {
			return nil // SGE's queue@host, and its processors
		}
	}
	for _, word := range words {
		if err := p.parseOption(h, word); err != nil {
			return err
		}
	}
	if h.MaxSlots > 0 && !h.Counted {
		h.Slots, h.Counted = h.MaxSlots, true
	}
	return nil
}

func (p *parser) parseOption(h *Host, word string) (err error) {
	written, value, hasValue := strings.Cut(word, "=")
	switch key := strings.ReplaceAll(strings.ToLower(written), "-", "_"); key {
	case "slots", "cpu", "count":
		if h.Counted {
			return fmt.Errorf("the slots of %s are given twice", h.Name)
		}
		h.Slots, err = parseNumber(key, value, 0, xdev.MaxRanks)
		h.Counted = true
	case "max_slots", "max_cpu", "max_count", "slots_max", "cpu_max", "count_max":
		h.MaxSlots, err = parseNumber(key, value, 0, xdev.MaxRanks)
	case "instances":
		if h.Instances != 0 {
			return fmt.Errorf("the instances of %s are given twice", h.Name)
		}
		if h.Instances = xdev.MaxRanks; !strings.EqualFold(value, "all") {
			h.Instances, err = count(key, value)
		}
	case "user", "username", "user_name":
		if h.User != "" || !plain(value, "@\\") {
			return fmt.Errorf("%.80q does not give %s one user name", word, h.Name)
		}
		h.User = value
	case "port":
		h.Port, err = parseNumber(key, value, 1, 65535)
	case "binding", "boards", "sockets", "sockets_per_board", "cores", "cores_per_socket":
		p.warn("binding", "%s= is ignored: -bind pins processes, and slots=N gives a host its ranks", written)
	case "ifhn":
		p.warn(key, "ifhn= is ignored: -iface chooses the network")
	default:
		if hasValue || !plain(word, ",:*@") {
			return fmt.Errorf("%.80q is unknown: a line has one host, then perhaps slots=N and instances=K", word)
		}
		p.warn("word", "%.80q is ignored, as Open MPI ignores it: a line has one host, then perhaps slots=N", word)
	}
	return err
}

// finish applies the entries that depend on the whole file.
func (p *parser) finish() (File, error) {
	if len(p.hosts) == 0 && p.unnamed == nil && p.excluded != nil { // the allocation without those
		p.unnamed = []unnamedHosts{{}}
	}
	excluded := NewIndex(p.excluded)
	if p.unnamed != nil {
		if err := p.chooseUnnamed(excluded); err != nil {
			return File{}, err
		}
	}
	hosts := slices.DeleteFunc(p.usable(), excluded.has)
	if len(hosts) == 0 {
		return File{}, errors.New("no host is named that has a slot: write one on each line")
	}
	return File{hosts, p.warnings}, nil
}

// chooseUnnamed builds the list again, with each +e entry's hosts in its place.
func (p *parser) chooseUnnamed(excluded Index) error {
	named, next := p.hosts, 0
	free := slices.DeleteFunc(slices.DeleteFunc(slices.Clone(p.allocation), excluded.has), NewIndex(named).has)
	p.list = list{}
	for _, entry := range p.unnamed {
		p.hosts, next = append(p.hosts, named[next:entry.position]...), entry.position
		n := entry.count
		if p.line = entry.line; n > len(free) {
			return fmt.Errorf("line %d: +e:%d, where the allocation has %d hosts left: ask for fewer", p.line, n, len(free))
		} else if n == 0 {
			n = len(free)
		}
		for _, h := range free[:n] {
			if err := p.addAllocated(h, entry.options); err != nil {
				return fmt.Errorf("line %d: %w", p.line, err)
			}
		}
		free = free[n:]
	}
	p.hosts = append(p.hosts, named[next:]...)
	return nil
}
