package admin

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// TokenVariable holds the token, for the server and for its clients.
const TokenVariable = "DATAFLOW_ADMIN_TOKEN"

// Guard decides who may use a server that shows events or changes what runs.
type Guard struct {
	// Token, if set, admits whoever presents it: as a bearer token, or as the
	// password of basic authentication, for which a browser can ask.
	Token string
}

// Private admits requests from this machine that are addressed to it, and those
// with the token. Checking Host defeats DNS rebinding.
func (g Guard) Private(next http.Handler) http.Handler {
	return Public(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch why := whyNotLocal(r); {
		case why == "" || g.admits(r):
			next.ServeHTTP(w, r)
		case g.Token == "":
			http.Error(w, "refused: "+why+"; to allow that, start the process with a token in "+TokenVariable, http.StatusForbidden)
		default:
			w.Header().Set("WWW-Authenticate", `Basic realm="dataflow"`)
			http.Error(w, "refused: "+why+", and the token is missing or wrong", http.StatusUnauthorized)
		}
	}))
}

// Public refuses only what a page from another site makes a browser send.
func Public(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isForeign(r) {
			http.Error(w, "refused: the request comes from a foreign Origin", http.StatusForbidden)
			return
		}
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

func isForeign(r *http.Request) bool {
	for _, origin := range r.Header.Values("Origin") {
		if u, err := url.Parse(origin); err != nil || u.Host == "" || !strings.EqualFold(u.Host, r.Host) {
			return true
		}
	}
	// A browser sends no Origin for an image or a script. A link may still be followed.
	site := r.Header.Get("Sec-Fetch-Site")
	return (site == "cross-site" || site == "same-site") && (r.Method != http.MethodGet || r.Header.Get("Sec-Fetch-Dest") != "document")
}

func whyNotLocal(r *http.Request) string {
	peer, err := netip.ParseAddrPort(r.RemoteAddr)
	name := (&url.URL{Host: r.Host}).Hostname()
	host, _ := netip.ParseAddr(name)
	switch {
	case err != nil || !peer.Addr().IsLoopback():
		return "the peer is not a loopback address"
	case !host.IsLoopback() && !strings.EqualFold(name, "localhost"):
		return "the Host is not a loopback address"
	case r.Header.Get("Forwarded") != "" || r.Header.Get("X-Forwarded-For") != "":
		return "the request came through a proxy"
	default:
		return ""
	}
}

func (g Guard) admits(r *http.Request) bool {
	_, presented, _ := r.BasicAuth()
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		presented = token
	}
	// Comparing hashes hides the token's length too.
	got, want := sha256.Sum256([]byte(presented)), sha256.Sum256([]byte(g.Token))
	return g.Token != "" && subtle.ConstantTimeCompare(got[:], want[:]) == 1
}
