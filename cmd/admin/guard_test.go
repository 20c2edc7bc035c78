package admin_test

import (
	"cmp"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/dataflow/dataflow/cmd/admin"
)

// The requests here go straight to the handler, so that they can have any peer.
const remotePeer = "192.0.2.7:40000"

func TestGuard(t *testing.T) {
	const token = "s3cret-token"
	for _, c := range []struct {
		name, token, peer, host, header string
		status                          int
		says                            string
	}{
		{name: "loopback", status: 200},
		{name: "loopback by IPv6", peer: "[::1]:1", host: "[::1]:9090", status: 200},
		{name: "loopback on a dual-stack socket", peer: "[::ffff:127.0.0.1]:1", status: 200},
		{name: "localhost", host: "LocalHost:9090", status: 200},
		{name: "loopback needs no token", token: token, status: 200},
		{name: "its own page", header: "Origin: http://127.0.0.1:9090", status: 200},
		{name: "a link from elsewhere", header: "Sec-Fetch-Site: cross-site\nSec-Fetch-Dest: document", status: 200},
		{name: "a bearer token", token: token, peer: remotePeer, host: "flow.example", header: "Authorization: Bearer " + token, status: 200},
		{name: "the token as a password", token: token, peer: remotePeer, header: "Authorization: Basic dTpzM2NyZXQtdG9rZW4=", status: 200},

		{name: "a remote peer", peer: remotePeer, status: 403, says: "peer"},
		{name: "a remote peer that claims to be forwarded", peer: remotePeer, header: "X-Forwarded-For: 127.0.0.1", status: 403, says: "peer"},
		{name: "a rebound name", host: "evil.example:9090", header: "Origin: http://evil.example:9090", status: 403, says: "Host"},
		{name: "a name that starts like loopback", host: "127.0.0.1.evil.example", status: 403, says: "Host"},
		{name: "a local proxy", header: "X-Forwarded-For: 192.0.2.7", status: 403, says: "proxy"},
		{name: "a foreign Origin", header: "Origin: https://evil.example", status: 403, says: "Origin"},
		{name: "another port's Origin", header: "Origin: http://127.0.0.1:3000", status: 403, says: "Origin"},
		{name: "a null Origin", header: "Origin: null", status: 403, says: "Origin"},
		{name: "an image on another site", header: "Sec-Fetch-Site: cross-site\nSec-Fetch-Dest: image", status: 403, says: "Origin"},
		{name: "a foreign Origin with the token", token: token, header: "Origin: https://evil.example\nAuthorization: Bearer " + token, status: 403, says: "Origin"},
		{name: "no token", token: token, peer: remotePeer, status: 401, says: "token"},
		{name: "a wrong token", token: token, peer: remotePeer, header: "Authorization: Bearer s3cret", status: 401, says: "token"},
		{name: "an empty token where none is set", peer: remotePeer, header: "Authorization: Bearer ", status: 403, says: "peer"},
	} {
		t.Run(c.name, func(t *testing.T) {
			request, reached := httptest.NewRequest(http.MethodGet, "/", nil), false
			request.RemoteAddr, request.Host = cmp.Or(c.peer, "127.0.0.1:1"), cmp.Or(c.host, "127.0.0.1:9090")
			for line := range strings.Lines(c.header) {
				name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": ")
				request.Header.Set(name, value)
			}
			reply := httptest.NewRecorder()
			admin.Guard{Token: c.token}.Private(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached = true })).ServeHTTP(reply, request)
			if reply.Code != c.status || reached != (c.status == 200) || !strings.Contains(reply.Body.String(), c.says) {
				t.Errorf("%d %s", reply.Code, reply.Body)
			}
		})
	}
}

func TestOnlyHealthAndMetricsAreOpen(t *testing.T) {
	r := start(t, "p.yaml", through("{set: {a: 1}}"))
	if !strings.HasPrefix(r.Address, "127.0.0.1:") {
		t.Errorf("a bare port listens on %s", r.Address)
	}
	for route, open := range map[string]bool{
		"GET /metrics": true, "GET /healthz": true, "GET /readyz": true,
		"GET /": false, "GET /static/page.js": false, "POST /reload": false, "GET /api/status": false, "GET /api/rejected": false,
		"GET /api/rejected/records": false, "POST /api/rejected/replay": false, "POST /api/rejected/discard": false,
		"GET /debug/pprof/heap": false, "GET /api/tap": false,
	} {
		status := func(peer, origin string) int {
			method, path, _ := strings.Cut(route, " ")
			request, reply := httptest.NewRequest(method, "http://localhost"+path, nil), httptest.NewRecorder()
			request.RemoteAddr = peer
			request.Header.Set("Origin", origin)
			r.handler.ServeHTTP(reply, request)
			return reply.Code
		}
		local, remote, foreign := status("127.0.0.1:1", "http://localhost"), status(remotePeer, "http://localhost"), status("127.0.0.1:1", "http://evil.example")
		if local != 200 && route != "GET /api/tap" || remote != map[bool]int{true: 200, false: 403}[open] || foreign != 403 {
			t.Errorf("%s: %d locally, %d from afar, %d for a foreign Origin", route, local, remote, foreign)
		}
	}
	if status, _ := r.get("/reload"); status != http.StatusMethodNotAllowed {
		t.Errorf("GET /reload: %d", status)
	}
}
