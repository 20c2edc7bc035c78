package transport

import (
	"context"
	"crypto/tls"
	"log"
	"net"
	"net/http"
	"strings"
	"time"

	"golang.org/x/net/netutil"
)

// webServer serves a TCP socket with the current source's ServeHTTP.
type webServer struct {
	*Relay
	server http.Server
	ended  chan struct{}
}

func serveHTTP(r *Relay) *webServer {
	w := &webServer{Relay: r, ended: make(chan struct{})}
	w.server = http.Server{
		Handler: w, ErrorLog: log.New(w, "", 0),
		ReadHeaderTimeout: handshakeTimeout, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
	}
	_ = r.tcp.SetDeadline(time.Time{})
	listener := netutil.LimitListener(&borrowed{r.tcp}, r.shift().MaxConnections)
	if r.shift().TLS != nil {
		listener = tls.NewListener(listener, &tls.Config{
			GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return r.shift().TLS, nil },
		})
	}
	go func() {
		defer close(w.ended)
		_ = w.server.Serve(listener) // it ends only by drain
	}()
	return w
}

func (w *webServer) ServeHTTP(response http.ResponseWriter, request *http.Request) {
	w.shift().ServeHTTP(response, request, w.Relay)
}

// Write takes a line of the server's error log.
func (w *webServer) Write(line []byte) (int, error) {
	w.count("listener_errors_total", "http", 1, "error", strings.TrimSpace(string(line)))
	return len(line), nil
}

func (w *webServer) drain(grace context.Context) {
	if w.server.Shutdown(grace) != nil {
		_ = w.server.Close()
	}
	<-w.ended
}

// borrowed is a listener whose Close ends Accept, but leaves the socket open.
type borrowed struct{ *net.TCPListener }

func (b *borrowed) Close() error { return b.SetDeadline(time.Now()) }
