package mbean

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"strconv"
	"strings"
)

// URL is the address of a JMX server that is bound in an RMI registry.
type URL struct {
	text, host, port, binding string
}

// UnmarshalText reads a JMX service URL, or host:port for short.
func (u *URL) UnmarshalText(raw []byte) error {
	// The text is not repeated, since it may hold a password.
	const forms = "write host:port, or service:jmx:rmi:///jndi/rmi://host:port/jmxrmi"
	const prefix = "service:jmx:rmi://"
	text := string(raw)
	if _, _, err := net.SplitHostPort(text); err == nil && !strings.Contains(text, "/") {
		text = prefix + "/jndi/rmi://" + text + "/jmxrmi"
	}
	if !strings.HasPrefix(strings.ToLower(text), prefix) {
		return errors.New("not the URL of JMX over RMI: " + forms)
	}
	// As in Java, a host and port before the path mean nothing to a client.
	_, path, _ := strings.Cut(text[len(prefix):], "/")
	registry, err := url.Parse(strings.TrimPrefix(path, "jndi/"))
	switch {
	case strings.Contains(text, "@"):
		return errors.New("a JMX URL cannot hold credentials: use `username` and `password`")
	case !strings.HasPrefix(path, "jndi/rmi://") || err != nil || len(registry.Path) < 2:
		return errors.New("the URL does not name an entry of an RMI registry: " + forms)
	}
	port := cmp.Or(registry.Port(), "1099")
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		return errors.New("the URL's port is not between 1 and 65535")
	}
	*u = URL{text: text, host: cmp.Or(registry.Hostname(), "localhost"), port: port, binding: registry.Path[1:]}
	return nil
}

// String is the full service URL.
func (u URL) String() string { return u.text }
