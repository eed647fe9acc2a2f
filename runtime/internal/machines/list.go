// Package machines reads lists of hosts: machines files, the -host flag and schedulers' allocations.
package machines

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/mpjgo/mpj/runtime/internal/hosts"
	"github.com/mpjgo/mpj/xdev"
)

// maxHosts bounds a list. The largest machines built have about 160,000 nodes.
const maxHosts = 1 << 20

// A Host is one entry of a list.
type Host = hosts.Host

// MarkLocal makes Local true of the host that is this machine under its full name, as a scheduler lists
// vm.cluster.example where the machine calls itself own, vm. A machine of another domain may have the same
// short name, so the host must be in the allocation, and be the only one there that has it.
func MarkLocal(hosts, allocation []Host, own string) {
	namesakes := slices.DeleteFunc(slices.Clone(allocation), func(h Host) bool { return !strings.EqualFold(shortName(h.Name), own) })
	if len(namesakes) != 1 {
		return
	}
	for i := range hosts {
		hosts[i].Here = hosts[i].Name == namesakes[0].Name
	}
}

// A list gathers hosts in the order of their first mention.
type list struct {
	hosts []Host
	index map[string]int
	slots int
}

func (l *list) add(h Host) error {
	if l.slots += h.Slots; l.slots > 64*xdev.MaxRanks {
		return fmt.Errorf("more than %d slots in all", 64*xdev.MaxRanks)
	}
	i, seen := l.index[h.Name]
	if !seen {
		if len(l.hosts) == maxHosts {
			return fmt.Errorf("more than %d hosts", maxHosts)
		}
		if l.index == nil {
			l.index = map[string]int{}
		}
		l.index[h.Name] = len(l.hosts)
		l.hosts = append(l.hosts, h)
		return nil
	}
	old := &l.hosts[i]
	if h.User != old.User {
		return fmt.Errorf("%s was named before as %s: give a host one user", h.Target(), old.Target())
	}
	if h.Instances != 0 && old.Instances != 0 && h.Instances != old.Instances {
		return fmt.Errorf("%s had instances=%d before: give a host one number", h.Name, old.Instances)
	}
	if h.Port != 0 && old.Port != 0 && h.Port != old.Port {
		return fmt.Errorf("%s had port=%d before: give a host one port", h.Name, old.Port)
	}
	if h.MaxSlots+old.MaxSlots > 0 {
		old.MaxSlots = min(cmp.Or(old.MaxSlots, old.Slots)+cmp.Or(h.MaxSlots, h.Slots), xdev.MaxRanks)
	}
	old.Port = max(old.Port, h.Port)
	old.Slots += h.Slots
	old.Counted = true
	old.Instances = max(old.Instances, h.Instances)
	return nil
}

// parseHost reads [user@]name[:count], where an IPv6 name needs brackets to take a count.
func parseHost(word string) (Host, error) {
	h := Host{Slots: 1}
	if at := strings.LastIndexByte(word, '@'); at >= 0 {
		h.User, word = word[:at], word[at+1:]
		if !plain(h.User, "@\\") {
			return h, fmt.Errorf("%.80q is not a user name", h.User)
		}
	}
	name, slots, counted := strings.Cut(word, ":")
	if inner, ok := strings.CutPrefix(word, "["); ok {
		var rest string
		name, rest, ok = strings.Cut(inner, "]")
		if slots, counted = strings.CutPrefix(rest, ":"); !ok || !counted && rest != "" || !strings.Contains(name, ":") {
			return h, fmt.Errorf("%.80q is not an IPv6 address in brackets, as in [fd00::1]:4", word)
		}
	} else if strings.Contains(slots, ":") {
		name, counted = word, false
	}
	if addr, err := netip.ParseAddr(name); err == nil && (addr.Zone() == "" || plain(addr.Zone(), "")) {
		h.Name, h.Spelling = addr.String(), addr.String()
	} else if plain(name, "") && (strings.Trim(name, "0123456789.") != "" || !strings.Contains(name, ".")) {
		h.Name, h.Spelling = strings.ToLower(name), name
	} else {
		return h, fmt.Errorf("%.80q is not a host name or address: write host, host:4, user@host or [fd00::1]:4", word)
	}
	if counted {
		var err error
		h.Slots, err = parseNumber("slots", slots, 0, xdev.MaxRanks)
		h.Counted = true
		return h, err
	}
	return h, nil
}

// plain reports whether s is a name that neither ssh nor a shell can take for anything else.
func plain(s, extra string) bool {
	for _, c := range s {
		letter := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
		if !letter && !strings.ContainsRune("._-"+extra, c) {
			return false
		}
	}
	return s != "" && len(s) <= 255 && s[0] != '-'
}

func count(what, text string) (int, error) { return parseNumber(what, text, 1, xdev.MaxRanks) }

func parseNumber(what, text string, low, high int) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < low || n > high {
		return 0, fmt.Errorf("%s must be a whole number from %d to %d, not %.40q", what, low, high, text)
	}
	return n, nil
}

// usable returns the hosts that have a slot.
func (l *list) usable() []Host {
	return slices.DeleteFunc(l.hosts, func(h Host) bool { return h.Slots == 0 })
}

// An Index finds hosts by name, with or without their domain.
type Index map[string]Host

// NewIndex returns the index of hosts.
func NewIndex(hosts []Host) Index {
	index := Index{}
	for _, h := range hosts {
		index[shortName(h.Name)+"."] = h // the dot keeps it apart from a host of that very name
	}
	for _, h := range hosts {
		index[h.Name] = h
	}
	return index
}

// Find returns the host that name stands for. Two names with different domains are different hosts.
func (x Index) Find(name string) (Host, bool) {
	h, ok := x[name]
	if short := shortName(name); !ok && short != name {
		h, ok = x[short]
	} else if !ok {
		h, ok = x[name+"."]
	}
	return h, ok
}

func (x Index) has(h Host) bool {
	_, ok := x.Find(h.Name)
	return ok
}

func shortName(name string) string {
	if _, err := netip.ParseAddr(name); err != nil {
		name, _, _ = strings.Cut(name, ".")
	}
	return name
}

// ParseList reads the short form, such as "a,b:2".
func ParseList(text string) ([]Host, error) {
	var l list
	for word := range strings.SplitSeq(text, ",") {
		if word = strings.TrimSpace(word); word == "" {
			continue
		}
		h, err := parseHost(word)
		if err == nil {
			err = l.add(h)
		}
		if err != nil {
			return nil, err
		}
	}
	if l.slots == 0 {
		return nil, errors.New("no host is named that has a slot: write them as a,b:2")
	}
	return l.usable(), nil
}
