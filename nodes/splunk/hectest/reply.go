package hectest

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
)

// Reply is an answer to a request.
type Reply struct {
	Status int         `json:"-"`
	Header http.Header `json:"-"`
	// Body, if not empty, is sent in place of the JSON of the fields below.
	Body string `json:"-"`

	Text    string         `json:"text,omitempty"`
	Code    *int           `json:"code,omitempty"`
	Invalid *int           `json:"invalid-event-number,omitempty"`
	AckID   *int64         `json:"ackId,omitempty"`
	Acks    map[int64]bool `json:"acks,omitempty"`
}

var codes = [...]struct {
	status int
	text   string
}{
	0: {200, "Success"}, 1: {403, "Token disabled"}, 2: {401, "Token is required"}, 3: {401, "Invalid authorization"},
	4: {403, "Invalid token"}, 5: {400, "No data"}, 6: {400, "Invalid data format"}, 7: {400, "Incorrect index"},
	8: {500, "Internal server error"}, 9: {503, "Server is busy"}, 10: {400, "Data channel is missing"},
	11: {400, "Invalid data channel"}, 12: {400, "Event field is required"}, 13: {400, "Event field cannot be blank"},
	14: {400, "ACK is disabled"}, 15: {400, "Error in handling indexed fields"},
	16: {400, "Query string authorization is not enabled"}, 17: {200, "HEC is healthy"},
	18: {503, "HEC is unhealthy, queues are full"}, 19: {503, "HEC is unhealthy, ack service unavailable"},
	20: {503, "HEC is unhealthy, queues are full, ack service unavailable"}, 21: {400, "Invalid token"},
	22: {400, "Token disabled"}, 23: {503, "Server is shutting down"},
	24: {200, "HEC queue is approaching its capacity limit"}, 25: {200, "HEC ACK is approaching its capacity limit"},
	26: {429, "HEC queue is at capacity and cannot process any more requests"},
	27: {429, "HEC ACK channel is at capacity and cannot process any more requests"}, 28: {400, "Data channel is missing"},
}

// Code is Splunk's reply with one of its status codes, from 0 to 28.
func Code(code int) *Reply {
	return &Reply{Status: codes[code].status, Text: codes[code].text, Code: &code}
}

// At adds an invalid-event-number.
func (r *Reply) At(number int) *Reply {
	r.Invalid = &number
	return r
}

// Page is an HTML page, such as a proxy sends.
func Page(status int) *Reply {
	return &Reply{
		Status: status, Header: http.Header{"Content-Type": {"text/html"}},
		Body: fmt.Sprintf("<html><body><h1>%s</h1></body></html>", http.StatusText(status)),
	}
}

func notFound(status int) *Reply {
	return &Reply{Status: status, Text: "The requested URL was not found on this server.", Code: new(404)}
}

func (r *Reply) write(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/json; charset=UTF-8")
	maps.Copy(w.Header(), r.Header)
	w.WriteHeader(r.Status)
	// A client that has gone needs no reply.
	if r.Body != "" {
		_, _ = io.WriteString(w, r.Body)
	} else {
		_ = json.NewEncoder(w).Encode(r)
	}
}
