package influxdb

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

// testServer answers as each version of the write API is documented to. A line
// with "conflict" in it is dropped, and one with "garbled" does not parse.
type testServer struct {
	*httptest.Server
	mu       sync.Mutex
	lines    map[string]map[string]bool // by database or bucket
	writes   int
	auth     string
	maxBytes int
	// status and body, if set, answer every request.
	status int
	body   string
}

func newTestServer(t *testing.T, targets ...string) *testServer {
	s := &testServer{lines: map[string]map[string]bool{}, maxBytes: 1 << 20}
	for _, target := range targets {
		s.lines[target] = map[string]bool{}
	}
	s.Server = httptest.NewServer(s)
	t.Cleanup(s.Close)
	return s
}

func (s *testServer) answerAll(status int, body string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.status, s.body = status, body
}

func (s *testServer) stored(target string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Join(slices.Sorted(maps.Keys(s.lines[target])), "\n")
}

func (s *testServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	status, body := s.status, s.body
	if status == 0 {
		status, body = s.answer(r)
	}
	w.WriteHeader(status)
	_, _ = io.WriteString(w, body)
}

func (s *testServer) answer(r *http.Request) (status int, body string) {
	query, reader := r.URL.Query(), io.Reader(r.Body)
	if r.Header.Get("Content-Encoding") == "gzip" {
		reader, _ = gzip.NewReader(r.Body)
	}
	content, _ := io.ReadAll(reader)
	switch route := r.Method + " " + r.URL.Path + " " + query.Get("precision"); {
	case r.Header.Get("Authorization") != s.auth:
		return 401, `{"code":"unauthorized","message":"unauthorized access"}`
	case len(content) > s.maxBytes:
		return 413, `{"error":"Request Entity Too Large"}`
	case route == "GET /ping ":
		return 204, ""
	case route == "GET /api/v2/orgs " && query.Get("org") == "acme":
		return 200, `{"orgs":[{"id":"0a1b","name":"acme"}]}`
	case route == "POST /api/v2/buckets ":
		var bucket struct{ OrgID, Name string }
		if json.Unmarshal(content, &bucket) != nil || bucket.OrgID != "0a1b" {
			return 400, `{"code":"invalid","message":"organization id must be provided"}`
		} else if s.lines[bucket.Name] != nil {
			return 422, `{"code":"conflict","message":"bucket with name ` + bucket.Name + ` already exists"}`
		}
		s.lines[bucket.Name] = map[string]bool{}
		return 201, `{"id":"2c3d"}`
	case route == "POST /write ns":
		return s.write(1, query.Get("db"), string(content))
	case route == "POST /api/v2/write ns" && query.Get("org") == "acme":
		return s.write(2, query.Get("bucket"), string(content))
	case route == "POST /api/v3/write_lp nanosecond":
		if s.lines[query.Get("db")] == nil {
			s.lines[query.Get("db")] = map[string]bool{}
		}
		return s.write(3, query.Get("db"), string(content))
	}
	return 404, "404 page not found"
}

func (s *testServer) write(version int, target, content string) (status int, body string) {
	s.writes++
	switch {
	case s.lines[target] == nil && version == 1:
		return 404, fmt.Sprintf(`{"error":%q}`, `database not found: "`+target+`"`)
	case s.lines[target] == nil:
		return 404, fmt.Sprintf(`{"code":"not found","message":%q}`, `bucket "`+target+`" not found`)
	case version == 2 && strings.Contains(content, "garbled"):
		return 400, `{"code":"invalid","message":"unable to parse 'garbled': invalid field format"}`
	}
	var bad []string
	for i, line := range strings.Split(strings.TrimSuffix(content, "\n"), "\n") {
		if strings.Contains(line, "conflict") || strings.Contains(line, "garbled") {
			bad = append(bad, fmt.Sprintf(`{"line_number":%d,"error_message":"invalid column type in %s","original_line":%.20q}`, i+1, line[:8], line))
		} else if line != "" {
			s.lines[target][line] = true
		}
	}
	switch {
	case len(bad) == 0:
		return 204, ""
	case version == 1:
		return 400, fmt.Sprintf(`{"error":"partial write: field type conflict dropped=%d"}`, len(bad))
	case version == 2:
		return 422, fmt.Sprintf(`{"code":"unprocessable entity","message":"failure writing points to database: partial write: field type conflict dropped=%d"}`, len(bad))
	default:
		return 400, `{"error":"partial write of line protocol occurred","data":[` + strings.Join(bad, ",") + `]}`
	}
}
