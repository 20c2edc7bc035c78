package transport

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/spnego"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl"
)

// Kerberos names an identity whose keys are in a keytab.
type Kerberos struct {
	// Principal is the identity, such as dataflow@EXAMPLE.COM. Without a realm, it has
	// the one that the keytab gives it.
	Principal string `yaml:"principal" required:"true"`
	// Keytab is the file with the principal's keys.
	Keytab dsl.File `yaml:"keytab" required:"true"`
	// Config is the krb5.conf that names the realm's KDCs. By default it is
	// KRB5_CONFIG, or else /etc/krb5.conf.
	Config dsl.File `yaml:"config"`
}

// Identity is Kerberos settings that have been checked.
type Identity struct {
	// Username is the principal without its realm.
	Username, Realm        string
	KeytabPath, ConfigPath string

	keys *keytab.Keytab
}

// Compile checks that the keytab holds the principal. It returns nil if k is nil.
func (k *Kerberos) Compile(c *spec.Context) *Identity {
	if k == nil {
		return nil
	}
	id := &Identity{KeytabPath: string(k.Keytab), ConfigPath: cmp.Or(string(k.Config), os.Getenv("KRB5_CONFIG"), "/etc/krb5.conf"), keys: keytab.New()}
	id.Username, id.Realm, _ = strings.Cut(k.Principal, "@")
	if content, ok := c.ReadFile(&k.Config); ok {
		if _, err := usableConfig(config.NewFromString(string(content))); err != nil {
			c.Errorf(&k.Config, "%s is not a valid krb5.conf: %v", k.Config, err)
		}
	}
	content, ok := c.ReadFile(&k.Keytab)
	if !ok {
		return id
	}
	// The library's error is left out, since it quotes the keys.
	if id.keys.Unmarshal(content) != nil || len(id.keys.Entries) == 0 {
		c.Errorf(&k.Keytab, "%s is not a keytab", k.Keytab)
		return id
	}
	var held []string
	for _, entry := range id.keys.Entries {
		name, realm := strings.Join(entry.Principal.Components, "/"), entry.Principal.Realm
		if name == id.Username && realm == cmp.Or(id.Realm, realm) {
			id.Realm = realm
			return id
		}
		held = append(held, name+"@"+realm)
	}
	if slices.Sort(held); k.Principal != "" && c.IsKnown(&k.Principal) {
		c.Errorf(&k.Principal, "the keytab has no key for `%s`", k.Principal).Hint("it has keys for `%s`", strings.Join(slices.Compact(held), "`, `"))
	}
	return id
}

// usableConfig passes over the directives that only Kerberos 4 had.
func usableConfig(parsed *config.Config, err error) (*config.Config, error) {
	if _, harmless := errors.AsType[config.UnsupportedDirective](err); harmless {
		return parsed, nil
	}
	return parsed, err
}

// Negotiator makes SPNEGO credentials for HTTP. It logs in when it is first used,
// and keeps its tickets fresh.
type Negotiator struct {
	id *Identity

	mu     sync.Mutex
	client *client.Client
	closed bool
}

// NewNegotiator does no I/O.
func (id *Identity) NewNegotiator() *Negotiator { return &Negotiator{id: id} }

// Authorization returns the value of an Authorization header, for one request to
// the service HTTP/host.
func (n *Negotiator) Authorization(ctx context.Context, host string) (string, error) {
	service := "HTTP/" + strings.ToLower(strings.TrimSuffix(host, "."))
	var token []byte
	// The library takes no context. Its own timeouts end the goroutine.
	done := make(chan error, 1)
	go func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		err := ctx.Err()
		if err == nil {
			token, err = n.token(service)
		}
		done <- err
	}()
	var err error
	select {
	case err = <-done:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		return "", fmt.Errorf("%s@%s cannot get a Kerberos ticket for %s, so check `kerberos`: %w", n.id.Username, n.id.Realm, service, err)
	}
	return "Negotiate " + base64.StdEncoding.EncodeToString(token), nil
}

func (n *Negotiator) token(service string) ([]byte, error) {
	if n.closed {
		return nil, context.Canceled
	}
	if n.client == nil {
		settings, err := usableConfig(config.Load(n.id.ConfigPath))
		if err != nil {
			return nil, err
		}
		// Active Directory does not answer the FAST probe.
		n.client = client.NewWithKeytab(n.id.Username, n.id.Realm, n.id.keys, settings, client.DisablePAFXFAST(true))
	}
	mechanism := spnego.SPNEGOClient(n.client, service)
	if err := mechanism.AcquireCred(); err != nil {
		return nil, err
	}
	token, err := mechanism.InitSecContext()
	if err != nil {
		return nil, err
	}
	return token.Marshal()
}

// Close stops the renewal of tickets. It does not wait for a KDC that is slow.
func (n *Negotiator) Close() {
	go func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		if n.closed = true; n.client != nil {
			n.client.Destroy()
		}
	}()
}
