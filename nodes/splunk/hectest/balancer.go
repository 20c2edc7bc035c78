package hectest

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"sync/atomic"
	"testing"
)

const cookieName = "AWSALB"

// Balancer spreads requests over indexers, and keeps a client that returns its
// cookie with one of them. Like Amazon's, it sets a new cookie in every reply.
type Balancer struct {
	URL string
	// Forgetful makes it ignore cookies.
	Forgetful atomic.Bool

	proxies []*httputil.ReverseProxy
	turn    atomic.Int64
}

// Balance starts a balancer over plain HTTP indexers. It stops with the test.
func Balance(t testing.TB, indexers ...*Server) *Balancer {
	b := new(Balancer)
	for _, indexer := range indexers {
		b.proxies = append(b.proxies, &httputil.ReverseProxy{
			Transport: indexer.http.Client().Transport,
			Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", indexer.Addr() },
			ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) {
				// The cookie is withdrawn, so the client moves to another indexer.
				w.Header().Del("Set-Cookie")
				http.SetCookie(w, &http.Cookie{Name: cookieName, Path: "/", MaxAge: -1})
				Page(http.StatusBadGateway).write(w)
			},
		})
	}
	server := httptest.NewServer(b)
	t.Cleanup(server.Close)
	b.URL = server.URL
	return b
}

func (b *Balancer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var chosen int
	cookie, err := r.Cookie(cookieName)
	if err == nil {
		_, err = fmt.Sscanf(cookie.Value, "%d-", &chosen)
	}
	if err != nil || b.Forgetful.Load() {
		chosen = int(b.turn.Add(1)-1) % len(b.proxies)
	}
	http.SetCookie(w, &http.Cookie{Name: cookieName, Path: "/", Value: fmt.Sprint(chosen, "-", rand.Text())})
	b.proxies[chosen].ServeHTTP(w, r)
}
