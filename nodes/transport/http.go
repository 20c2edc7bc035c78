package transport

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl"
)

// HTTP holds the settings that every HTTP client takes. A sink declares
// `compression` itself, since servers differ in the codecs that they accept.
type HTTP struct {
	// TLS sets up https. Without it, the system's authorities are trusted.
	TLS *TLS `yaml:"tls"`
	// Proxy is the URL of an HTTP proxy. By default it comes from HTTPS_PROXY,
	// HTTP_PROXY and NO_PROXY.
	Proxy *dsl.URL `yaml:"proxy"`
	// KeepAlive reuses connections.
	KeepAlive bool `yaml:"keep_alive"`
}

// SetDefaults implements dsl.Defaulter.
func (h *HTTP) SetDefaults() { h.KeepAlive = true }

// Compile checks the settings, and returns what makes a client of some servers.
func (h *HTTP) Compile(c *spec.Context, servers ...*dsl.URL) (newClient func() *Client) {
	hideLogins(c, append(servers, h.Proxy)...)
	config, proxy := h.TLS.Client(c), http.ProxyFromEnvironment
	if h.Proxy != nil {
		proxy = http.ProxyURL(&h.Proxy.URL)
	}
	return func() *Client {
		return &Client{transport: &http.Transport{
			Proxy: proxy, TLSClientConfig: config.Clone(), DisableKeepAlives: !h.KeepAlive,
			DialContext: dial, TLSHandshakeTimeout: 10 * time.Second, MaxIdleConnsPerHost: 256,
			// Shorter than the servers' own, so that a request seldom meets a closing connection.
			IdleConnTimeout: 10 * time.Second,
		}}
	}
}

// BasicAuth returns the value of an Authorization header. Its encoded form becomes
// a secret too, since a server may repeat it in a refusal.
func BasicAuth(c *spec.Context, username, password string) string {
	pair := base64.StdEncoding.EncodeToString([]byte(username + ":" + password))
	c.Doc.Secrets.Add(pair)
	return "Basic " + pair
}

// hideLogins does the same for the URLs that hold a password.
func hideLogins(c *spec.Context, urls ...*dsl.URL) {
	for _, u := range urls {
		if u != nil && u.User != nil {
			password, _ := u.User.Password()
			BasicAuth(c, u.User.Username(), password)
		}
	}
}

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: 10 * time.Second}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return directConn{conn}, nil
}

// directConn writes a request's body straight from its slice. net/http would copy
// it through a new buffer, with a system call for every 32 KiB.
type directConn struct{ net.Conn }

func (c directConn) ReadFrom(r io.Reader) (int64, error) {
	if limited, ok := r.(*io.LimitedReader); ok {
		// The limit is the Content-Length, which here is always the whole body.
		if body, ok := limited.R.(io.WriterTo); ok {
			n, err := body.WriteTo(c.Conn)
			limited.N -= n
			return n, err
		}
	}
	return io.Copy(c.Conn, r)
}

// Client makes HTTP requests. It follows no redirect: that would hand the data,
// and its credentials, to a place that the pipeline does not name.
type Client struct{ transport *http.Transport }

// Request is one HTTP request.
type Request struct {
	Method string // POST if empty
	URL    string
	Header http.Header // not changed, so it can be shared
	Body   []byte
	// Compression is "gzip" or "zstd". Anything else is none.
	Compression string
	// Jar, if there is one, gives the request its cookies and takes the reply's.
	Jar http.CookieJar
}

// Response is a reply, read whole up to maxResponseBytes.
type Response struct {
	Status int
	Header http.Header
	Body   []byte
}

const maxResponseBytes = 16 << 20

// Do makes one attempt. Its error says what a person can do, and holds no URL query.
func (c *Client) Do(ctx context.Context, r Request) (*Response, error) {
	body, encoding, release := compress(r.Compression, r.Body)
	if r.Method == "" {
		r.Method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(ctx, r.Method, r.URL, bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("the URL is not valid")
	}
	if r.Header != nil {
		request.Header = r.Header.Clone()
	}
	request.Header.Set("User-Agent", cmp.Or(request.Header.Get("User-Agent"), "dataflow"))
	// net/http ignores this one in Header.
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	if encoding != "" {
		request.Header.Set("Content-Encoding", encoding)
	}
	if user := request.URL.User; user != nil && request.Header.Get("Authorization") == "" {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	if r.Jar != nil {
		for _, cookie := range r.Jar.Cookies(request.URL) {
			request.AddCookie(cookie)
		}
	}
	reply, err := c.transport.RoundTrip(request)
	if err != nil {
		return nil, explain(request.URL, err)
	}
	defer reply.Body.Close()
	if r.Jar != nil {
		r.Jar.SetCookies(request.URL, reply.Cookies())
	}
	response := &Response{Status: reply.StatusCode, Header: reply.Header}
	if response.Body, err = io.ReadAll(io.LimitReader(reply.Body, maxResponseBytes)); err != nil {
		return nil, explain(request.URL, err)
	}
	// After an early refusal the transport may still be reading the body.
	if response.OK() {
		release()
	}
	return response, nil
}

// Close closes the idle connections.
func (c *Client) Close() error {
	c.transport.CloseIdleConnections()
	return nil
}

func explain(target *url.URL, err error) error {
	server := target.Scheme + "://" + target.Host
	if _, plain := errors.AsType[tls.RecordHeaderError](err); plain {
		return fmt.Errorf("%s does not speak TLS: its URL may need to start with http://", server)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%s did not answer within the `timeout`", server)
	}
	if target.Scheme == "http" && strings.Contains(err.Error(), `malformed HTTP response "\x15\x03`) {
		return fmt.Errorf("%s speaks TLS: its URL must start with https://", server)
	}
	return fmt.Errorf("cannot reach %s: %w", server, ExplainTLS(err))
}

// ExplainTLS adds to a certificate error the setting that would mend it.
func ExplainTLS(err error) error {
	if _, misnamed := errors.AsType[x509.HostnameError](err); misnamed {
		return fmt.Errorf("%w: give a name that it has in `tls.server_name`, or if it has none, set `tls.ca` and `tls.verify_name: false`", err)
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return fmt.Errorf("%w: name the authority that signed it in `tls.ca` or `tls.truststore`", err)
	}
	// crypto/tls does not export the alerts that it receives.
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" && strings.Contains(alert.Error(), "certificate") {
		return fmt.Errorf("%w: the server wants a client certificate that it trusts, in `tls.cert` and `tls.key` or in `tls.keystore`", err)
	}
	return err
}
