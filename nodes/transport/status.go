package transport

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/dataflow/dataflow/engine"
)

// OK reports whether the status is 2xx.
func (r *Response) OK() bool { return r.Status/100 == 2 }

// RetryAfter is the wait that the server asked for, or 0.
func (r *Response) RetryAfter() time.Duration {
	value := r.Header.Get("Retry-After")
	if seconds, err := strconv.ParseInt(value, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(value); err == nil {
		return time.Until(at)
	}
	return 0
}

// Err describes the reply in one line, with what the URL seems to be if it does
// not look like the right service.
func (r *Response) Err() error {
	status := fmt.Sprintf("the server answered %d %s", r.Status, http.StatusText(r.Status))
	text := strings.Join(strings.Fields(strings.ToValidUTF8(string(r.Body[:min(len(r.Body), 300)]), "")), " ")
	switch {
	case r.Status/100 == 3:
		target, _, _ := strings.Cut(r.Header.Get("Location"), "?")
		return fmt.Errorf("%s, a redirect to %q: the URL seems to be a web interface or a login page", status, target)
	case strings.HasPrefix(text, "<"):
		return fmt.Errorf("%s with an HTML page: the URL seems to be a proxy or a web interface", status)
	case r.Status == http.StatusNotFound:
		return fmt.Errorf("%s %s: the URL seems to be a proxy, another service or a wrong path", status, text)
	case text == "":
		return fmt.Errorf("%s", status)
	default:
		return fmt.Errorf("%s: %s", status, text)
	}
}

// Result is the default status policy. Only a status that blames the content
// can cost an event, and then the request is halved until that event is alone.
func (r *Response) Result(request *engine.Request) engine.Result {
	switch status := r.Status; {
	case r.OK():
		return engine.Delivered()
	case status == http.StatusBadRequest, status == http.StatusRequestEntityTooLarge, status == http.StatusUnprocessableEntity:
		return engine.Split(r.Err())
	case status == http.StatusUnauthorized, status == http.StatusForbidden, status == http.StatusNotFound:
		return request.Refused(r.Err())
	case status == http.StatusRequestTimeout, status == http.StatusTooManyRequests, status >= 500:
		return engine.RetryAfter(r.Err(), r.RetryAfter())
	default:
		return engine.Hold(r.Err())
	}
}
