package transport_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/nodes/transport"
	"github.com/dataflow/dataflow/nodes/transport/tlstest"
)

// decode fills config from YAML, and returns the context to compile it in.
func decode(config any, format string, args ...any) *spec.Context {
	doc := dsl.Parse("test.yaml", fmt.Appendf(nil, format, args...), dsl.Environment{LookupEnv: func(string) (string, bool) { return "", false }})
	doc.Decode(doc.Root, doc.Root, "the test", config)
	c := &spec.Context{Key: doc.Root}
	c.Doc = doc
	return c
}

func clientWith(t *testing.T, format string, args ...any) *transport.Client {
	t.Helper()
	var settings transport.HTTP
	c := decode(&settings, format, args...)
	client := settings.Compile(c)()
	if problems := c.Doc.Diagnostics(); len(problems) > 0 {
		t.Fatal(problems)
	}
	t.Cleanup(func() { client.Close() })
	return client
}

func serveHTTP(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

// outcome is the body of the reply, or the error.
func outcome(ctx context.Context, client *transport.Client, r transport.Request) string {
	response, err := client.Do(ctx, r)
	if err != nil {
		return err.Error()
	}
	if !response.OK() {
		return response.Err().Error()
	}
	return string(response.Body)
}

func wantText(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("%.300q lacks %q", got, want)
	}
}

func TestBodiesArriveWhole(t *testing.T) {
	server := serveHTTP(t, func(w http.ResponseWriter, r *http.Request) {
		var body io.Reader = r.Body
		switch r.Header.Get("Content-Encoding") {
		case "gzip":
			body, _ = gzip.NewReader(body)
		case "zstd":
			body, _ = zstd.NewReader(body, zstd.WithDecoderConcurrency(1))
		}
		content, _ := io.ReadAll(body)
		fmt.Fprintf(w, "%s:%s", r.Header.Get("Content-Encoding"), content)
	})
	client := clientWith(t, "{}")
	for _, codec := range []string{"", "gzip", "zstd"} {
		for _, lines := range []int{100_000, 1, 500} {
			body := bytes.Repeat(fmt.Appendln(nil, lines), lines)
			if got := outcome(t.Context(), client, transport.Request{URL: server.URL, Body: body, Compression: codec}); got != codec+":"+string(body) {
				t.Errorf("%d lines with %q came back as %.100q", lines, codec, got)
			}
		}
	}
}

func TestHeaders(t *testing.T) {
	server := serveHTTP(t, func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		fmt.Fprint(w, r.Host, "|", r.UserAgent(), "|", user, "|", password)
	})
	client := clientWith(t, "{}")
	wantText(t, outcome(t.Context(), client, transport.Request{URL: strings.Replace(server.URL, "//", "//ann:p%40ss@", 1)}), "|dataflow|ann|p@ss")
	wantText(t, outcome(t.Context(), client, transport.Request{URL: server.URL, Header: http.Header{"Host": {"virtual"}, "User-Agent": {"mine"}}}), "virtual|mine||")
}

func TestKeepAlive(t *testing.T) {
	server := serveHTTP(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.RemoteAddr) })
	for _, keep := range []bool{true, false} {
		client, request := clientWith(t, "keep_alive: %t", keep), transport.Request{URL: server.URL}
		first := outcome(t.Context(), client, request)
		if reused := outcome(t.Context(), client, request) == first; reused != keep {
			t.Errorf("with keep_alive %t, reuse is %t", keep, reused)
		}
	}
}

func TestARedirectIsNotFollowed(t *testing.T) {
	server := serveHTTP(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/" {
			http.Redirect(w, r, "/login?session=secret", http.StatusTemporaryRedirect)
		}
	})
	wantText(t, outcome(t.Context(), clientWith(t, "{}"), transport.Request{URL: server.URL}), `a redirect to "/login":`)
}

func TestErrorsNameTheCauseAndNotTheQuery(t *testing.T) {
	stalled := serveHTTP(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	closed := serveHTTP(t, nil)
	closed.Close()
	client := clientWith(t, "{}")
	wantText(t, outcome(t.Context(), client, transport.Request{URL: strings.Replace(stalled.URL, "http", "https", 1)}), "does not speak TLS")
	if got := outcome(t.Context(), client, transport.Request{URL: closed.URL + "/?p=secret"}); !strings.HasPrefix(got, "cannot reach "+closed.URL) || strings.Contains(got, "secret") {
		t.Error(got)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	wantText(t, outcome(ctx, client, transport.Request{URL: stalled.URL}), "did not answer within the `timeout`")
}

func TestProxy(t *testing.T) {
	authority := tlstest.NewAuthority(t)
	plain, secure := serveHTTP(t, func(http.ResponseWriter, *http.Request) {}), serveTLS(t, authority.Issue(t).Config())
	var tunnels atomic.Int32
	proxy := serveHTTP(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Proxy-Authorization") != "Basic YW5uOnNlY3JldA==":
			w.WriteHeader(http.StatusProxyAuthRequired)
		case r.Method != http.MethodConnect:
			fmt.Fprint(w, "proxied ", r.URL)
		default:
			tunnels.Add(1)
			upstream, _ := net.Dial("tcp", secure.Listener.Addr().String())
			conn, _, _ := http.NewResponseController(w).Hijack()
			defer upstream.Close()
			defer conn.Close()
			fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n")
			go func() { _, _ = io.Copy(conn, upstream) }()
			_, _ = io.Copy(upstream, conn)
		}
	})
	client := clientWith(t, "{proxy: 'http://ann:secret@%s', tls: {ca: %q}}", proxy.Listener.Addr(), authority.File)
	wantText(t, outcome(t.Context(), client, transport.Request{URL: plain.URL + "/x"}), "proxied "+plain.URL+"/x")
	if wantText(t, outcome(t.Context(), client, transport.Request{URL: secure.URL}), "hello"); tunnels.Load() != 1 {
		t.Errorf("%d tunnels", tunnels.Load())
	}
	anonymous := clientWith(t, "proxy: %s", proxy.URL)
	for _, url := range []string{plain.URL, secure.URL} {
		wantText(t, outcome(t.Context(), anonymous, transport.Request{URL: url}), "Proxy Authentication Required")
	}
}

func TestRetryAfter(t *testing.T) {
	for value, want := range map[string]time.Duration{"": 0, "soon": 0, "7200": 2 * time.Hour, time.Now().Add(3 * time.Hour).UTC().Format(http.TimeFormat): 3 * time.Hour} {
		if got := (&transport.Response{Header: http.Header{"Retry-After": {value}}}).RetryAfter(); got.Round(time.Hour) != want {
			t.Errorf("%q is %s", value, got)
		}
	}
}
