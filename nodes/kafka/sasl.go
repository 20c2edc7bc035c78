package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/IBM/sarama"
	"github.com/aws/aws-msk-iam-sasl-signer-go/signer"
	"github.com/xdg-go/scram"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/nodes/transport"
)

// SASL is how a client logs in to the brokers.
type SASL struct {
	// Mechanism is the kind of login. `aws_msk_iam` finds its credentials as the
	// AWS command line does.
	Mechanism string `yaml:"mechanism" required:"true" enum:"plain,scram-sha-256,scram-sha-512,oauthbearer,gssapi,aws_msk_iam"`
	// Username is the user, for `plain` and the two `scram` mechanisms.
	Username string `yaml:"username"`
	// Password is the password of `username`.
	Password dsl.Secret `yaml:"password"`
	// TokenURL is where `oauthbearer` gets its tokens, by the client credentials grant.
	TokenURL *dsl.URL `yaml:"token_url"`
	// ClientID is the OAuth client.
	ClientID string `yaml:"client_id"`
	// ClientSecret is the secret of `client_id`.
	ClientSecret dsl.Secret `yaml:"client_secret"`
	// Scopes lists the OAuth scopes to ask for.
	Scopes []string `yaml:"scopes"`
	// Extensions go to the broker with an OAuth token, such as Confluent Cloud's `logicalCluster`.
	Extensions map[string]string `yaml:"extensions"`
	// Region is the AWS region of the cluster, for `aws_msk_iam`.
	Region string `yaml:"region"`
	// ServiceName is the first part of the brokers' Kerberos principals, for `gssapi`.
	ServiceName string `yaml:"service_name"`
	// Kerberos is the identity that `gssapi` logs in as.
	Kerberos *transport.Kerberos `yaml:"kerberos"`
}

// SetDefaults implements dsl.Defaulter.
func (s *SASL) SetDefaults() { s.ServiceName = "kafka" }

// login is a compiled SASL.
type login struct {
	configure func(*sarama.Config)
	// settings names what to check when a broker refuses it.
	settings string
}

func (s *SASL) compile(c *spec.Context, encrypted bool) *login {
	switch s.Mechanism {
	case "plain", "scram-sha-256", "scram-sha-512":
		s.takes(c, map[string]any{"username": &s.Username, "password": &s.Password})
		return &login{s.configurePassword, "`sasl.username` and `sasl.password`"}
	case "oauthbearer":
		s.takes(c, map[string]any{"token_url": &s.TokenURL, "client_id": &s.ClientID, "client_secret": &s.ClientSecret}, &s.Scopes, &s.Extensions)
		return &login{bearer(s.oauthTokens()), "`sasl.client_id` and `sasl.scopes`"}
	case "gssapi":
		s.takes(c, map[string]any{"kerberos": &s.Kerberos}, &s.ServiceName)
		return &login{s.gssapi(s.Kerberos.Compile(c)), "`sasl.kerberos` and `sasl.service_name`"}
	default:
		if s.takes(c, map[string]any{"region": &s.Region}); !encrypted && c.IsSet(&s.Mechanism) {
			c.Warnf(&s.Mechanism, "Amazon MSK takes IAM logins only over TLS").Hint("add `tls: {}`")
		}
		return &login{bearer(s.awsToken), "`sasl.region`, the AWS credentials and their IAM policy"}
	}
}

// takes reports the settings that the mechanism lacks, and those it would ignore.
func (s *SASL) takes(c *spec.Context, required map[string]any, optional ...any) {
	if !c.IsSet(&s.Mechanism) || !c.IsKnown(&s.Mechanism) {
		return
	}
	used := optional
	for _, name := range slices.Sorted(maps.Keys(required)) {
		setting := required[name]
		// A variable that is set to nothing is as good as missing.
		if used = append(used, setting); c.IsKnown(setting) && reflect.ValueOf(setting).Elem().IsZero() {
			c.Errorf(&s.Mechanism, "`%s` needs `sasl.%s`", s.Mechanism, name)
		}
	}
	all := []any{&s.Username, &s.Password, &s.TokenURL, &s.ClientID, &s.ClientSecret, &s.Scopes, &s.Extensions, &s.Region, &s.ServiceName, &s.Kerberos}
	c.NoEffect("with `"+s.Mechanism+"`", slices.DeleteFunc(all, func(setting any) bool { return slices.Contains(used, setting) })...)
}

func (s *SASL) configurePassword(config *sarama.Config) {
	sasl := &config.Net.SASL
	sasl.Mechanism, sasl.User, sasl.Password = sarama.SASLMechanism(strings.ToUpper(s.Mechanism)), s.Username, s.Password.Reveal()
	hash := scram.SHA256
	if sasl.Mechanism == sarama.SASLTypeSCRAMSHA512 {
		hash = scram.SHA512
	}
	sasl.SCRAMClientGeneratorFunc = func() sarama.SCRAMClient { return &scramClient{hash: hash} }
}

func (s *SASL) gssapi(id *transport.Identity) func(*sarama.Config) {
	return func(config *sarama.Config) {
		config.Net.SASL.Mechanism = sarama.SASLTypeGSSAPI
		config.Net.SASL.GSSAPI = sarama.GSSAPIConfig{
			AuthType: sarama.KRB5_KEYTAB_AUTH, Username: id.Username, Realm: id.Realm, ServiceName: s.ServiceName,
			KeyTabPath: id.KeytabPath, KerberosConfigPath: id.ConfigPath,
			DisablePAFXFAST: true, // Active Directory does not answer the probe
		}
	}
}

type scramClient struct {
	hash scram.HashGeneratorFcn
	*scram.ClientConversation
}

// Begin leaves out SASLprep, as Kafka does.
func (c *scramClient) Begin(user, password, authzID string) error {
	client, err := c.hash.NewClientUnprepped(user, password, authzID)
	if err == nil {
		c.ClientConversation = client.NewConversation()
	}
	return err
}

// tokenError is a failure to get a token, in which no broker had a part.
type tokenError struct{ error }

type tokenFunc func() (*sarama.AccessToken, error)

func (f tokenFunc) Token() (*sarama.AccessToken, error) { return f() }

func bearer(tokens tokenFunc) func(*sarama.Config) {
	return func(config *sarama.Config) {
		config.Net.SASL.Mechanism, config.Net.SASL.TokenProvider = sarama.SASLTypeOAuth, tokens
	}
}

// oauthTokens gets a token for each login: a broker ends the session when the
// token runs out, so a kept one would make sessions ever shorter.
func (s *SASL) oauthTokens() tokenFunc {
	grant := &clientcredentials.Config{ClientID: s.ClientID, ClientSecret: s.ClientSecret.Reveal(), Scopes: s.Scopes}
	if s.TokenURL != nil {
		grant.TokenURL = s.TokenURL.URL.String()
	}
	client := &http.Client{
		Timeout: dialTimeout,
		// A redirect would hand the secret to a place that the pipeline does not name.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return func() (*sarama.AccessToken, error) {
		token, err := grant.Token(context.WithValue(context.Background(), oauth2.HTTPClient, client))
		if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
			// The rest of the reply may repeat the secret.
			return nil, &tokenError{fmt.Errorf("`sasl.token_url` answered %s: check `sasl.client_id`, `sasl.client_secret` and `sasl.scopes`",
				strings.TrimSpace(refusal.Response.Status+" "+refusal.ErrorCode))}
		} else if err != nil {
			return nil, &tokenError{fmt.Errorf("cannot get a token from `sasl.token_url`: %w", err)}
		}
		return &sarama.AccessToken{Token: token.AccessToken, Extensions: s.Extensions}, nil
	}
}

func (s *SASL) awsToken() (*sarama.AccessToken, error) {
	ctx, cancel := context.WithTimeout(context.Background(), dialTimeout)
	defer cancel()
	token, _, err := signer.GenerateAuthToken(ctx, s.Region)
	if err != nil {
		return nil, &tokenError{fmt.Errorf("`aws_msk_iam` found no AWS credentials to sign with: %w", err)}
	}
	return &sarama.AccessToken{Token: token}, nil
}
