// Package registrytest is a schema registry for tests. It serves the reading
// half of Confluent's REST API.
package registrytest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"uuid"

	"github.com/dataflow/dataflow/nodes/format/registry"
)

// Server is a running registry.
type Server struct {
	URL string
	// Status, unless 0, is the answer to every request.
	Status atomic.Int32
	// Requests counts what has been asked.
	Requests atomic.Int32

	mu       sync.Mutex
	schemas  []registry.Schema // by id, less one
	subjects map[string][]uint32
}

// Start starts a registry. It demands an Authorization header, unless that is empty.
func Start(t testing.TB, authorization string) *Server {
	s := &Server{subjects: map[string][]uint32{}}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /schemas/ids/{id}", s.byID)
	routes.HandleFunc("GET /schemas/guids/{guid}", s.byID)
	routes.HandleFunc("GET /subjects/{subject}/versions/{version}", s.bySubject)
	routes.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { refuse(w, 404, 404, "HTTP 404 Not Found") })
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.Requests.Add(1)
		s.mu.Lock()
		defer s.mu.Unlock()
		switch status := int(s.Status.Load()); {
		case status != 0:
			refuse(w, status, status*100+1, http.StatusText(status))
		case r.Header.Get("Authorization") != authorization:
			refuse(w, 401, 401, "Unauthorized")
		default:
			routes.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// Register adds the next version of a subject, and returns its id. An empty type is Avro.
func (s *Server) Register(subject, schemaType, text string, references ...registry.Reference) uint32 {
	s.mu.Lock()
	defer s.mu.Unlock()
	id := uint32(len(s.schemas) + 1)
	s.schemas = append(s.schemas, registry.Schema{ID: id, Text: text, Type: schemaType, References: references})
	s.subjects[subject] = append(s.subjects[subject], id)
	return id
}

// GUID is the other name of the schema with an id.
func GUID(id uint32) uuid.UUID {
	return uuid.MustParse(fmt.Sprintf("%08x-1111-4111-8111-111111111111", id))
}

func (s *Server) byID(w http.ResponseWriter, r *http.Request) {
	for _, schema := range s.schemas {
		if strconv.Itoa(int(schema.ID)) == r.PathValue("id") || GUID(schema.ID).String() == r.PathValue("guid") {
			schema.ID = 0 // only a subject's answer is sure to have it
			_ = json.NewEncoder(w).Encode(schema)
			return
		}
	}
	refuse(w, 404, 40403, "Schema not found")
}

func (s *Server) bySubject(w http.ResponseWriter, r *http.Request) {
	ids := s.subjects[r.PathValue("subject")]
	version, err := strconv.Atoi(r.PathValue("version"))
	if err != nil {
		version = len(ids)
	}
	switch {
	case len(ids) == 0:
		refuse(w, 404, 40401, "Subject not found")
	case version < 1 || version > len(ids):
		refuse(w, 404, 40402, "Version not found")
	default:
		_ = json.NewEncoder(w).Encode(s.schemas[ids[version-1]-1])
	}
}

func refuse(w http.ResponseWriter, status, code int, message string) {
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]any{"error_code": code, "message": message})
}
