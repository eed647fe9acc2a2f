package pmix

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// A protocol is a version that a server may offer, by setting its variable.
type protocol struct {
	variable string
	name     string // of the encoding
	release  string // of OpenPMIx, whose client we behave as
	varints  bool
}

// protocols is in order of preference.
var protocols = []protocol{
	{"PMIX_SERVER_URI41", "v41", "4.1.0", true},
	{"PMIX_SERVER_URI4", "v4", "4.0.0", true},
	{"PMIX_SERVER_URI3", "v3", "3.2.0", false},
	{"PMIX_SERVER_URI21", "v21", "2.1.0", false}, // the server of 2.1.1 refuses a client of 2.2
}

// Offered reports whether an environment, as os.Environ gives it, names a PMIx server of any version.
func Offered(environ []string) bool {
	return slices.ContainsFunc(environ, func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		return strings.HasPrefix(name, "PMIX_SERVER_URI") && value != ""
	})
}

// A server is what the environment says of the launcher's server, and of our place in its job.
type server struct {
	protocol  protocol
	encoding  encoding
	address   netip.AddrPort
	namespace string
	rank      uint32
}

// parseURI reads the address in "name;tcp4://127.0.0.1:4000" or "name;tcp6://::1:4000".
// OpenPMIx writes an IPv6 address without brackets, so the port is what follows the last colon.
func parseURI(uri string) (netip.AddrPort, error) {
	_, address, _ := strings.Cut(uri, ";tcp")
	_, address, _ = strings.Cut(address, "://")
	if colon := strings.LastIndexByte(address, ':'); strings.Count(address, ":") > 1 && address[0] != '[' {
		address = "[" + address[:colon] + "]" + address[colon:]
	}
	return netip.ParseAddrPort(address)
}

func findServer(getenv func(string) string) (s server, err error) {
	i := slices.IndexFunc(protocols, func(p protocol) bool { return getenv(p.variable) != "" })
	if i < 0 {
		return s, fmt.Errorf("PMIx version %.40s offers none of the encodings v21, v3, v4 and v41", cmp.Or(getenv("PMIX_VERSION"), "unknown"))
	}
	s.protocol = protocols[i]
	s.encoding = encoding{s.protocol.varints, getenv("PMIX_BFROP_BUFFER_TYPE") == "PMIX_BFROP_BUFFER_FULLY_DESC"}
	uri := getenv(s.protocol.variable)
	if s.address, err = parseURI(uri); err != nil {
		return s, fmt.Errorf("%s=%.200q holds no TCP address", s.protocol.variable, uri)
	}
	if modes := getenv("PMIX_SECURITY_MODE"); modes != "" && !slices.Contains(strings.Split(modes, ","), "native") {
		return s, fmt.Errorf("the PMIx server takes only %.100q credentials, and we have only native ones", modes)
	}
	s.namespace = getenv("PMIX_NAMESPACE")
	rank, err := strconv.ParseUint(getenv("PMIX_RANK"), 10, 31)
	if s.rank = uint32(rank); err != nil || s.namespace == "" {
		return s, fmt.Errorf("PMIX_NAMESPACE=%.100q and PMIX_RANK=%.20q name no process", s.namespace, getenv("PMIX_RANK"))
	}
	return s, nil
}
