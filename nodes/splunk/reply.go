package splunk

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/dataflow/dataflow/nodes/transport"
)

// The HEC status codes that call for more than their HTTP status does.
const (
	noCode               = -1
	codeSuccess          = 0
	codeTokenDisabled    = 1
	codeTokenRequired    = 2
	codeBadAuthorization = 3
	codeBadToken         = 4
	codeNoData           = 5
	codeBadFormat        = 6
	codeBadIndex         = 7
	codeEventRequired    = 12
	codeEventBlank       = 13
	codeAckDisabled      = 14
	codeBadFields        = 15
	codeBadToken400      = 21
	codeTokenDisabled400 = 22
	codeQueueNearlyFull  = 24
	codeAcksNearlyFull   = 25
)

// reply is an answer from HEC, or from whatever stands at its URL.
type reply struct {
	*transport.Response `json:"-"`
	server              string

	Text    string         `json:"text"`
	Code    int            `json:"code"`
	Invalid *int           `json:"invalid-event-number"`
	AckID   *int64         `json:"ackId"`
	Acks    map[int64]bool `json:"acks"`
}

func parseReply(server string, response *transport.Response) *reply {
	r := &reply{Response: response, server: server, Code: noCode}
	if json.Unmarshal(response.Body, r) != nil {
		return &reply{Response: response, server: server, Code: noCode}
	}
	return r
}

// accepted reports whether HEC took the whole request.
func (r *reply) accepted() bool { return r.OK() && (r.Code == codeSuccess || r.nearlyFull()) }

func (r *reply) nearlyFull() bool {
	return r.Code == codeQueueNearlyFull || r.Code == codeAcksNearlyFull
}

func (r *reply) refusesToken() bool {
	switch r.Code {
	case codeTokenDisabled, codeTokenRequired, codeBadAuthorization, codeBadToken, codeBadToken400, codeTokenDisabled400:
		return r.Status/100 == 4
	}
	return false
}

// blamesEvent reports whether HEC stopped at an event that it will never take.
func (r *reply) blamesEvent() bool {
	switch r.Code {
	case codeBadFormat, codeBadIndex, codeEventRequired, codeEventBlank, codeBadFields:
		return r.Status == http.StatusBadRequest
	}
	return false
}

// passing reports whether the fault may end with nobody's help. Rolling restarts
// produce 404s too.
func (r *reply) passing() bool {
	return r.Status >= 500 || r.Status == http.StatusNotFound || r.Status == http.StatusRequestTimeout || r.Status == http.StatusTooManyRequests
}

// hidesOutcome reports whether something in front of HEC answered, and may have
// passed the request on first.
func (r *reply) hidesOutcome() bool { return r.Code == noCode && (r.OK() || r.Status >= 500) }

// offender is the position of the event at which HEC stopped, if it names one
// of count.
func (r *reply) offender(count int) (position int, ok bool) {
	if r.Invalid == nil {
		return 0, false
	}
	if position = *r.Invalid; r.Code == codeBadIndex {
		position-- // Splunk counts this code, and only this one, from 1
	}
	return position, position >= 0 && position < count
}

func (r *reply) asksForKerberos() bool {
	return r.Status == http.StatusUnauthorized && slices.ContainsFunc(r.Header.Values("WWW-Authenticate"), func(challenge string) bool {
		return strings.Contains(strings.ToLower(challenge), "negotiate")
	})
}

func (r *reply) err() error {
	switch {
	case r.asksForKerberos():
		return fmt.Errorf("%s answered 401, and wants a Kerberos ticket that it accepts: check `kerberos`", r.server)
	case r.OK():
		return fmt.Errorf("%s: %w; that is not HEC's reply to this request, so check the port and path in `urls`", r.server, r.Err())
	case r.Code == noCode || r.Code == http.StatusNotFound:
		return fmt.Errorf("%s: %w", r.server, r.Err())
	}
	err := fmt.Errorf("%s answered %d, %.200q (code %d)", r.server, r.Status, r.Text, r.Code)
	switch {
	case r.refusesToken():
		return fmt.Errorf("%w: check `token`", err)
	case r.Code == codeAckDisabled:
		return fmt.Errorf("%w: turn indexer acknowledgement on for the token, or set `ack: auto`", err)
	default:
		return err
	}
}
