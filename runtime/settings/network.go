package settings

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"github.com/mpjgo/mpj/xdev"
)

// Network returns the settings of network devices, from ones that have been checked. remote says that the job has several hosts.
func (j *Job) Network(remote bool) xdev.Network {
	interfaces, _ := parseInterfaces(j.Iface)
	ports, _ := parsePorts(j.Ports)
	return xdev.Network{
		Remote: remote, Interfaces: interfaces, MinPort: ports[0], MaxPort: ports[1],
		Plaintext: j.Plaintext, Silence: j.Heartbeat, Rename: j.Source.Name,
	}
}

// parseInterfaces reads a list such as "eth0,10.1.0.0/16".
func parseInterfaces(list string) (names []string, err error) {
	for name := range strings.SplitSeq(list, ",") {
		name = strings.TrimSpace(name)
		if _, err := netip.ParsePrefix(name); err != nil && strings.Contains(name, "/") {
			return nil, fmt.Errorf("%q is neither an interface such as eth0 nor a prefix such as 10.1.0.0/16", name)
		}
		if addr, err := netip.ParseAddr(name); err == nil {
			name = netip.PrefixFrom(addr, addr.BitLen()).String()
		}
		if name != "" {
			names = append(names, name)
		}
	}
	return names, nil
}

// parsePorts returns the ends of a range such as "40000-40099", or zeros for an empty text.
func parsePorts(text string) (ends [2]int, err error) {
	if text == "" {
		return ends, nil
	}
	low, high, isRange := strings.Cut(text, "-")
	if !isRange {
		high = low
	}
	first, err1 := strconv.ParseUint(strings.TrimSpace(low), 10, 16)
	last, err2 := strconv.ParseUint(strings.TrimSpace(high), 10, 16)
	if err1 != nil || err2 != nil || first == 0 || last < first {
		return ends, fmt.Errorf("%q is not a range of ports from 1 to 65535, such as 40000-40099", text)
	}
	return [2]int{int(first), int(last)}, nil
}
