package connect

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strings"
	"time"

	"github.com/dataflow/dataflow/cmd/importer"
	"github.com/dataflow/dataflow/dsl"
)

// apiError is a refusal, in the form in which it is sent.
type apiError struct {
	Code    int    `json:"error_code"`
	Message string `json:"message"`
}

func (e *apiError) Error() string { return e.Message }

func refuse(code int, format string, args ...any) error {
	return &apiError{code, fmt.Sprintf(format, args...)}
}

func refusePlainly(code int) error { return refuse(code, "HTTP %d %s", code, http.StatusText(code)) }

// handler is an http.Handler that may fail. An error that is no apiError is Kafka's.
type handler func(http.ResponseWriter, *http.Request) error

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	err := h(w, r)
	if refusal, ok := errors.AsType[*apiError](err); ok {
		_ = reply(w, refusal.Code, refusal)
	} else if err != nil {
		_ = reply(w, http.StatusServiceUnavailable, apiError{http.StatusServiceUnavailable, "Cannot use Kafka: " + err.Error()})
	}
}

// methods serves one path.
type methods map[string]handler

func (m methods) serve(w http.ResponseWriter, r *http.Request) error {
	h := m[r.Method]
	if r.Method == http.MethodHead {
		h = m[http.MethodGet]
	}
	if h == nil {
		return refusePlainly(http.StatusMethodNotAllowed)
	}
	return h(w, r)
}

func reply[T any](w http.ResponseWriter, code int, body T) error {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(body) // a client that has gone needs no answer
	return nil
}

func readBody[T any](w http.ResponseWriter, r *http.Request) (body T, err error) {
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "" && kind != "application/json" {
		return body, refuse(http.StatusUnsupportedMediaType, "HTTP 415 Unsupported Media Type: send Content-Type: application/json")
	}
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(30 * time.Second)) // every real connection takes one
	content, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return body, refuse(http.StatusRequestEntityTooLarge, "The request is larger than %s", dsl.Size(maxBodyBytes))
	}
	var text string
	if err == nil {
		text, err = importer.Decode(content)
	}
	if err == nil {
		err = json.Unmarshal([]byte(text), &body)
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return body, refuse(http.StatusBadRequest, "The request is not JSON: line %d: %v", 1+strings.Count(text[:syntax.Offset], "\n"), err)
	} else if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return body, refuse(http.StatusBadRequest, "%s cannot be a JSON %s", cmp.Or(mismatch.Field, "The request"), mismatch.Value)
	} else if err != nil {
		return body, refuse(http.StatusBadRequest, "%v", err)
	}
	return body, nil
}
