package rmi

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"

	"github.com/dataflow/dataflow/nodes/jmx/javaser"
)

const tlsSocketFactory = "javax.rmi.ssl.SslRMIClientSocketFactory"

// Stub is a reference to a remote object. The host that it names is left out on
// purpose: it is often wrong, and a server must not be able to send a client,
// and its password, to another machine.
type Stub struct {
	Port   int
	Object ObjectID
	TLS    bool
}

// Lookup asks a registry for the object that is bound to a name.
func Lookup(ctx context.Context, registry Endpoint, name string) (Stub, error) {
	client := Client{Endpoint: registry}
	defer client.Close()
	bound, err := client.Call(ctx, Method{Operation: 2, Hash: 4905912898345647071}, javaser.AppendString(nil, name))
	if err != nil {
		return Stub{}, err
	}
	return ParseStub(bound)
}

// ParseStub reads a remote object that a call returned.
func ParseStub(remote *javaser.Value) (stub Stub, err error) {
	malformed := fmt.Errorf("the server returned `%s`, which is not a usable RMI stub", remote.ClassName())
	if remote.Is("java.lang.reflect.Proxy") {
		remote = remote.Field("h")
	}
	var data []byte
	for _, item := range remote.Written("java.rmi.server.RemoteObject") {
		switch {
		case item.Kind() == javaser.Block:
			data = append(data, item.Text()...)
		case item.ClassName() == tlsSocketFactory:
			stub.TLS = true
		default:
			return Stub{}, fmt.Errorf("the server needs clients to run its socket factory, %s", item.ClassName())
		}
	}
	switch reference, rest, _ := javaser.CutUTF(data); {
	case reference == "UnicastRef":
		data = rest
	case reference == "UnicastRef2" && len(rest) > 0:
		data = rest[1:] // whether there is a socket factory
	default:
		return Stub{}, malformed
	}
	_, data, _ = javaser.CutUTF(data)
	if len(data) < 4+len(stub.Object) || binary.BigEndian.Uint32(data) > math.MaxUint16 {
		return Stub{}, malformed
	}
	stub.Port, stub.Object = int(binary.BigEndian.Uint32(data)), ObjectID(data[4:])
	return stub, nil
}
