// Package mbean reads the beans of a JMX server. The calls here are all that it
// can make: nothing sets an attribute or invokes an operation.
package mbean

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/dataflow/dataflow/nodes/jmx/javaser"
	"github.com/dataflow/dataflow/nodes/jmx/rmi"
)

// The methods of RMIServer and RMIConnection, in javax.management.remote.rmi.
var (
	newClient       = rmi.Method{Operation: rmi.ByHash, Hash: -1089742558549201240}
	queryNames      = rmi.Method{Operation: rmi.ByHash, Hash: 9152567528369059802}
	getMBeanInfo    = rmi.Method{Operation: rmi.ByHash, Hash: -7404813916326233354}
	getAttribute    = rmi.Method{Operation: rmi.ByHash, Hash: -1089783104982388203}
	getAttributes   = rmi.Method{Operation: rmi.ByHash, Hash: 6285293806596348999}
	closeConnection = rmi.Method{Operation: rmi.ByHash, Hash: -4742752445160157748, Void: true}
)

// ErrRefused means that the server turned the credentials down.
var ErrRefused = errors.New("the JVM refused the login: check `username` and `password`")

// Server is how to reach a JVM.
type Server struct {
	URL URL
	// Credentials are sent only if there is a Username.
	Username, Password string
	// TLS is nil for plain connections. The registry uses it only with RegistryTLS.
	TLS         *tls.Config
	RegistryTLS bool
	Timeout     time.Duration
}

// Session is a JMX connection. It outlives its sockets, until the JVM stops or
// finds it idle. It is for one goroutine.
type Session struct {
	// Instance differs between two runs of a JVM.
	Instance rmi.ObjectID
	client   *rmi.Client
}

// Connect finds the JMX server in its registry, and logs in.
func (s *Server) Connect(ctx context.Context) (*Session, error) {
	stub, err := s.lookup(ctx)
	if err != nil {
		return nil, err
	}
	server, err := s.client(stub)
	if err != nil {
		return nil, err
	}
	defer server.Close()
	credentials := javaser.AppendNull(nil)
	if s.Username != "" {
		credentials = javaser.AppendStrings(nil, s.Username, s.Password)
	}
	connection, err := server.Call(ctx, newClient, credentials)
	if rmi.Threw(err, "java.lang.SecurityException") {
		return nil, fmt.Errorf("%w (%w)", ErrRefused, err)
	} else if err != nil {
		return nil, err
	}
	if stub, err = rmi.ParseStub(connection); err != nil {
		return nil, err
	}
	client, err := s.client(stub)
	if err != nil {
		return nil, err
	}
	return &Session{Instance: server.Object, client: client}, nil
}

func (s *Server) lookup(ctx context.Context) (rmi.Stub, error) {
	registry := rmi.Endpoint{Address: net.JoinHostPort(s.URL.host, s.URL.port), Timeout: s.Timeout}
	if s.RegistryTLS {
		registry.TLS = s.TLS
	}
	stub, err := rmi.Lookup(ctx, registry, s.URL.binding)
	switch {
	case errors.Is(err, rmi.ErrWantsTLS):
		err = fmt.Errorf("%w: set `tls` and `registry_tls: true`", err)
	case errors.Is(err, rmi.ErrNoTLS):
		err = fmt.Errorf("%w: if the JVM's registry is plain, remove `registry_tls`", err)
	case rmi.Threw(err, "java.rmi.NotBoundException"):
		err = fmt.Errorf("the registry at %s has no entry `%s`: check the end of `url`", registry.Address, s.URL.binding)
	}
	return stub, err
}

// client reaches a stub's object, always on the URL's host.
func (s *Server) client(stub rmi.Stub) (*rmi.Client, error) {
	if stub.TLS && s.TLS == nil {
		return nil, errors.New("the JVM takes only TLS connections: set `tls`")
	}
	// A plain registry's answer can be forged, so it cannot turn TLS off.
	if !stub.TLS && s.TLS != nil {
		return nil, errors.New("`tls` is set, but the JVM offers only plain connections: start it with -Dcom.sun.management.jmxremote.ssl=true")
	}
	address := net.JoinHostPort(s.URL.host, strconv.Itoa(stub.Port))
	return &rmi.Client{Endpoint: rmi.Endpoint{Address: address, TLS: s.TLS, Timeout: s.Timeout}, Object: stub.Object}, nil
}

// Close frees the thread that the JVM keeps for a session. If that fails, the JVM
// does so itself once the session has been idle.
func (s *Session) Close(ctx context.Context) {
	_, _ = s.client.Call(ctx, closeConnection, nil)
	s.client.Close()
}

// Each call ends with a Subject to act as, which is always null.
func withoutSubject(arguments []byte) []byte { return javaser.AppendNull(arguments) }

// Names lists the beans that match a pattern, spelt as they were registered.
func (s *Session) Names(ctx context.Context, pattern string) (names []string, err error) {
	noQuery := javaser.AppendNull(javaser.AppendObjectName(nil, pattern))
	set, err := s.client.Call(ctx, queryNames, withoutSubject(noQuery))
	if err != nil {
		return nil, err
	}
	members, ok := set.List()
	if !ok {
		return nil, fmt.Errorf("the JVM listed its beans as `%s`, which is not a known collection", set.ClassName())
	}
	for _, member := range members {
		names = append(names, NameText(member))
	}
	return names, nil
}

// Info describes a bean.
type Info struct {
	// Readable holds the names of the attributes that can be read, sorted.
	Readable []string
	// Immutable is the bean's promise that they never change.
	Immutable bool
}

// Describe gets the Info of n beans. handle is as an rmi.Handler.
func (s *Session) Describe(ctx context.Context, n int, bean func(i int) string, handle func(i int, info Info, err error) error) error {
	return s.client.CallEach(ctx, getMBeanInfo, n,
		func(dst []byte, i int) []byte { return withoutSubject(javaser.AppendObjectName(dst, bean(i))) },
		func(i int, info *javaser.Value, err error) error { return handle(i, parseInfo(info), err) })
}

func parseInfo(v *javaser.Value) (info Info) {
	for _, attribute := range v.Field("attributes").Elements() {
		if name := attribute.Field("name"); name.Kind() == javaser.String && attribute.Field("isRead").Int() != 0 {
			info.Readable = append(info.Readable, name.Text())
		}
	}
	slices.Sort(info.Readable)
	info.Readable = slices.Compact(info.Readable)
	// An immutable descriptor is written as a marker, its names and its values.
	if descriptor := v.Written("javax.management.MBeanInfo"); len(descriptor) == 3 {
		names, values := descriptor[1].Elements(), descriptor[2].Elements()
		i := slices.IndexFunc(names, func(name *javaser.Value) bool { return name.Text() == "immutableInfo" })
		info.Immutable = i >= 0 && i < len(values) && values[i].Text() == "true"
	}
	return info
}

// Attribute is a value that was read.
type Attribute struct {
	Name  string
	Value *javaser.Value
}

// ReadBeans reads attributes of n beans, with one call for each bean. The JVM
// leaves out those whose getters throw. handle is as an rmi.Handler.
func (s *Session) ReadBeans(ctx context.Context, n int, request func(i int) (bean string, attributes []string),
	handle func(i int, attributes []Attribute, err error) error,
) error {
	return s.client.CallEach(ctx, getAttributes, n,
		func(dst []byte, i int) []byte {
			bean, attributes := request(i)
			return withoutSubject(javaser.AppendStrings(javaser.AppendObjectName(dst, bean), attributes...))
		},
		func(i int, list *javaser.Value, err error) error {
			members, _ := list.List()
			attributes := make([]Attribute, len(members))
			for j, member := range members {
				attributes[j] = Attribute{member.Field("name").Text(), member.Field("value")}
			}
			return handle(i, attributes, err)
		})
}

// ReadEach reads attributes of one bean, with one call for each attribute.
func (s *Session) ReadEach(ctx context.Context, bean string, attributes []string, handle rmi.Handler) error {
	return s.client.CallEach(ctx, getAttribute, len(attributes), func(dst []byte, i int) []byte {
		return withoutSubject(javaser.AppendString(javaser.AppendObjectName(dst, bean), attributes[i]))
	}, handle)
}
