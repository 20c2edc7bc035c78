package spec

import (
	"net"
	"strings"
)

// Overlaps reports whether two claims cannot both be had. Besides equal ones,
// that is a port on every interface, such as "udp://:514", and the same port on one.
func (c Claim) Overlaps(other Claim) bool {
	return c.Resource == other.Resource || c.Resource == everyInterface(other.Resource) || other.Resource == everyInterface(c.Resource)
}

// everyInterface takes the host out of a network address, and leaves any other resource alone.
func everyInterface(resource string) string {
	network, address, _ := strings.Cut(resource, "://")
	if _, port, err := net.SplitHostPort(address); err == nil {
		return network + "://:" + port
	}
	return resource
}
