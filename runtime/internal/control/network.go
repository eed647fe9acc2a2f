package control

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"github.com/mpjgo/mpj/xdev"
)

// ParseNetwork reads a list of interfaces such as "eth0,10.1.0.0/16" and a
// range of ports such as "40000-40099". Either may be empty.
func ParseNetwork(interfaces, ports string) (xdev.Network, error) {
	var n xdev.Network
	for name := range strings.SplitSeq(interfaces, ",") {
		name = strings.TrimSpace(name)
		if _, err := netip.ParsePrefix(name); err != nil && strings.Contains(name, "/") {
			return n, fmt.Errorf("%q is neither an interface such as eth0 nor a prefix such as 10.1.0.0/16", name)
		}
		if addr, err := netip.ParseAddr(name); err == nil {
			name = netip.PrefixFrom(addr, addr.BitLen()).String()
		}
		if name != "" {
			n.Interfaces = append(n.Interfaces, name)
		}
	}
	if ports == "" {
		return n, nil
	}
	low, high, isRange := strings.Cut(ports, "-")
	if !isRange {
		high = low
	}
	first, err1 := strconv.ParseUint(strings.TrimSpace(low), 10, 16)
	last, err2 := strconv.ParseUint(strings.TrimSpace(high), 10, 16)
	if err1 != nil || err2 != nil || first == 0 || last < first {
		return n, fmt.Errorf("%q is not a range of ports from 1 to 65535, such as 40000-40099", ports)
	}
	n.MinPort, n.MaxPort = int(first), int(last)
	return n, nil
}
