package transport

import (
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/dataflow/dataflow/dsl"
)

// Address is a place to listen, written like udp://0.0.0.0:514 or tcp://:601.
type Address struct {
	network string
	// hostPort has one spelling for each place, and no host for every interface.
	hostPort string
}

// TCPAddress is the Address of a host and port.
func TCPAddress(hostPort dsl.HostPort) Address { return newAddress("tcp", hostPort) }

func newAddress(network string, hostPort dsl.HostPort) Address {
	// A HostPort has been checked, or reported.
	host, port, _ := net.SplitHostPort(strings.ToLower(string(hostPort)))
	number, _ := strconv.Atoi(port)
	switch ip, err := netip.ParseAddr(host); {
	case host == "localhost":
		host = "127.0.0.1"
	case ip.IsUnspecified():
		host = ""
	case err == nil:
		host = ip.Unmap().String()
	}
	return Address{network, net.JoinHostPort(host, strconv.Itoa(number))}
}

// UnmarshalText reads an address.
func (a *Address) UnmarshalText(text []byte) error {
	network, rest, _ := strings.Cut(string(text), "://")
	var hostPort dsl.HostPort
	if network == "tls" {
		return fmt.Errorf("TLS is a setting of its own: write tcp://%s, and give `tls`", rest)
	}
	if network != "udp" && network != "tcp" || hostPort.UnmarshalText([]byte(rest)) != nil {
		return fmt.Errorf("`%s` is not an address to listen on: write udp://host:port or tcp://host:port", text)
	}
	*a = newAddress(network, hostPort)
	return nil
}

func (a Address) String() string { return a.network + "://" + a.hostPort }

// IsUDP reports whether the address takes datagrams.
func (a Address) IsUDP() bool { return a.network == "udp" }
