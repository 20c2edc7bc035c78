package supervisor

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dataflow/dataflow/cmd/loader"
	"github.com/dataflow/dataflow/compiler"
	"github.com/dataflow/dataflow/dsl"
)

// loadTimeout bounds reading the files, which may lie on a mount that hangs.
const loadTimeout = 30 * time.Second

// Load reads and compiles all the pipelines that are to run.
type Load func() ([]*compiler.Pipeline, error)

// Outcome is the result of a reload. If it is not OK, nothing has changed.
type Outcome struct {
	OK   bool      `json:"ok"`
	Time time.Time `json:"time"`
	// Error says why the reload failed; for invalid files, it is their diagnostics in full.
	Error       string          `json:"error,omitempty"`
	Diagnostics dsl.Diagnostics `json:"diagnostics,omitempty"`
	Report
}

// Config is the history of the running configuration.
type Config struct {
	// Hash sums up the running pipelines as written, without their variables.
	Hash     string `json:"hash"`
	Reloads  int    `json:"reloads"`
	Failures int    `json:"failures"`
	// Last is nil until the first reload.
	Last *Outcome `json:"last,omitempty"`
}

// Reload is the one path from files to running pipelines, whatever asks for it.
// It logs the outcome, and keeps it for Status and the metrics.
func (s *Supervisor) Reload(trigger string, load Load) Outcome {
	s.reloading.Lock()
	defer s.reloading.Unlock()
	began := time.Now()
	// A folder may be left with no files, and given some later.
	outcome, err := s.loadAndApply(load, true)
	if outcome.OK, outcome.Time = err == nil, time.Now(); err != nil {
		outcome.Error = s.Redact(strings.TrimSpace(err.Error()))
	}

	s.mu.Lock()
	s.config.Last = &outcome
	if s.config.Reloads++; err != nil {
		s.config.Failures++
	}
	config := s.config
	s.mu.Unlock()

	log := s.host.Log.With("reload", config.Reloads, "by", trigger)
	if err != nil {
		log.Error("reload failed, and nothing has changed", "error", outcome.brief())
		return outcome
	}
	for _, problem := range outcome.Diagnostics {
		log.Warn(oneLine(problem))
	}
	log.Info("reloaded", "added", outcome.Added, "changed", outcome.Changed, "removed", outcome.Removed,
		"kept", len(outcome.Kept), "hash", config.Hash, "took", time.Since(began).Round(10*time.Microsecond))
	return outcome
}

// Start is the first load, whose failure is the caller's to report.
func (s *Supervisor) Start(load Load) error {
	s.reloading.Lock()
	defer s.reloading.Unlock()
	_, err := s.loadAndApply(load, false)
	return err
}

func (s *Supervisor) loadAndApply(load Load, mayBeEmpty bool) (Outcome, error) {
	outcome := Outcome{Report: newReport()}
	pipelines, err := s.read(load)
	if err != nil && (!mayBeEmpty || !errors.Is(err, loader.ErrNoPipelines)) {
		return outcome, err
	}
	if outcome.Diagnostics = loader.Diagnostics(pipelines); outcome.Diagnostics.Failed() {
		return outcome, outcome.Diagnostics
	}
	outcome.Report, err = s.Apply(pipelines)
	return outcome, err
}

// read calls load, and gives up on it if it hangs or the supervisor stops.
func (s *Supervisor) read(load Load) ([]*compiler.Pipeline, error) {
	var pipelines []*compiler.Pipeline
	result := make(chan error, 1)
	go func() {
		var err error
		pipelines, err = load()
		result <- err
	}()
	select {
	case err := <-result:
		return pipelines, err
	case <-time.After(loadTimeout):
		return nil, fmt.Errorf("reading the pipelines and the files that they name took over %s", loadTimeout)
	case <-s.stopping.Done():
		return nil, ErrStopping
	}
}

// brief is Error without the source lines.
func (o *Outcome) brief() string {
	var lines []string
	for _, problem := range o.Diagnostics {
		if problem.Severity == dsl.Error {
			lines = append(lines, oneLine(problem))
		}
	}
	if lines == nil {
		return o.Error
	}
	return strings.Join(lines, "; ")
}

func oneLine(p dsl.Diagnostic) string {
	line := fmt.Sprintf("%s:%d:%d: %s", p.File, p.Line, p.Column, p.Message)
	if p.Suggestion != "" {
		line += " (" + p.Suggestion + ")"
	}
	return line
}

// hashOf leaves out what comes from the environment: the hash is public, and must
// not help anyone to guess a password.
func hashOf(pipelines []*compiler.Pipeline) string {
	hash := sha256.New()
	for _, p := range pipelines {
		fmt.Fprintln(hash, p.Plan.Name, p.Doc.Root.Digest())
	}
	return hex.EncodeToString(hash.Sum(nil)[:6])
}
