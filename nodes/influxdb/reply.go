package influxdb

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/nodes/transport"
)

// reply is a response, with what any version of InfluxDB says in it.
type reply struct {
	*transport.Response
	// message is empty if there is no error, or if InfluxDB did not write the response.
	message  string
	badLines []badLine
}

// badLine is a line that 3.x did not store. The first is number 1.
type badLine struct {
	Number  int    `json:"line_number"`
	Message string `json:"error_message"`
}

func readReply(response *transport.Response) *reply {
	var body struct {
		Error, Message string
		Data           []badLine
		Results        []struct{ Error string }
	}
	// What does not fit stays empty, and the status alone then decides.
	_ = json.Unmarshal(response.Body, &body)
	r := &reply{Response: response, message: cmp.Or(body.Error, body.Message), badLines: body.Data}
	if len(body.Results) > 0 {
		r.message = body.Results[0].Error
	}
	return r
}

func (r *reply) says(phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(r.message, phrase) })
}

func (r *reply) isPage() bool { return bytes.HasPrefix(bytes.TrimSpace(r.Body), []byte("<")) }

func (r *reply) failed() bool {
	// Another request, or another copy of the pipeline, may have created the bucket first.
	lostRace := r.Status == http.StatusUnprocessableEntity && strings.HasSuffix(r.message, "already exists")
	return !lostRace && (!r.OK() || r.message != "" || r.isPage())
}

func (r *reply) err() error {
	if r.message == "" {
		return r.Err()
	}
	return fmt.Errorf("InfluxDB answered %d: %.500s", r.Status, strings.Join(strings.Fields(r.message), " "))
}

func (r *reply) targetIsMissing() bool {
	return r.Status == http.StatusNotFound && (r.says("database not found") || strings.HasPrefix(r.message, "bucket"))
}

// blamesPoints holds for any status, since early 2.x gave 500 for a partial write.
// With no colon, "partial write" is a 1.x cluster that missed its consistency level.
func (r *reply) blamesPoints() bool {
	return len(r.badLines) > 0 || r.says("partial write:", "unable to parse", "field type conflict", "errors encountered on line")
}

// Whole words, since the message may quote a field such as latency_bucket.
var namesTarget = regexp.MustCompile(`\b(databases?|db name|buckets?)\b`)

func (r *reply) result(request *engine.Request) engine.Result {
	blamesRequest := r.Status == http.StatusBadRequest || r.Status == http.StatusUnprocessableEntity
	switch {
	case r.OK() && !r.isPage():
		return engine.Delivered()
	case r.Status == http.StatusRequestEntityTooLarge:
		return engine.Split(r.err())
	case r.targetIsMissing():
		return request.Refused(fmt.Errorf("%w; create it, or set `create: true`", r.err()))
	case r.blamesPoints():
		return r.partialResult(request)
	case r.Status == http.StatusForbidden && r.message != "", blamesRequest && namesTarget.MatchString(r.message):
		return request.Refused(r.err())
	case blamesRequest && r.message != "":
		return engine.Split(r.err())
	case r.says("retention policy not found"):
		return engine.Hold(r.err())
	default:
		return r.faultResult()
	}
}

// faultResult is for what no event can have caused: the URL, the credentials and
// the organization are all written in the file.
func (r *reply) faultResult() engine.Result {
	if r.Status >= 500 || r.Status == http.StatusTooManyRequests || r.Status == http.StatusRequestTimeout {
		return engine.RetryAfter(r.err(), r.RetryAfter())
	}
	return engine.Hold(r.err())
}

func (r *reply) creationResult(request *engine.Request) engine.Result {
	badName := r.says("invalid name", "error parsing query", "bucket name")
	if r.Status < 500 && badName {
		return request.Refused(fmt.Errorf("cannot create %q: %w", request.Destination, r.err()))
	}
	if r.message != "" {
		r.message = "cannot create the database or bucket: " + r.message
	}
	return r.faultResult()
}

var droppedCount = regexp.MustCompile(`dropped=(\d+)$`)

// partialResult rejects exactly the points that were not stored. Where the server
// does not list them, halving finds them; writing the others again changes nothing.
func (r *reply) partialResult(request *engine.Request) engine.Result {
	if match := droppedCount.FindStringSubmatch(r.message); match != nil && match[1] == strconv.Itoa(request.Len()) {
		return engine.Reject(r.err())
	}
	// A line break in a string field would put the numbers in doubt.
	if len(r.badLines) == 0 || !r.says("partial write") || bytes.Count(request.Body, []byte("\n")) != request.Len() {
		if len(r.badLines) > 0 {
			r.message = r.badLines[0].Message
		}
		return engine.Split(r.err())
	}
	slices.SortFunc(r.badLines, func(a, b badLine) int { return a.Number - b.Number })
	result := engine.Delivered()
	for _, line := range slices.CompactFunc(r.badLines, func(a, b badLine) bool { return a.Number == b.Number }) {
		if r.message = line.Message; line.Number < 1 || line.Number > request.Len() {
			return engine.Split(r.err())
		}
		result = result.With(line.Number-1, line.Number, engine.Reject(r.err()))
	}
	return result
}
