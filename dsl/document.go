// Package dsl reads pipeline files: YAML with a position for every value, strict
// decoding into config structs, ${…} expansion, secrets and diagnostics.
package dsl

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"os"
	"path/filepath"
	"slices"
)

// Environment is what a file can read from outside itself.
type Environment struct {
	// LookupEnv defaults to the process's own variables.
	LookupEnv func(name string) (string, bool)
	// ReadFile defaults to the machine's own files.
	ReadFile func(path string) ([]byte, error)
	// Lenient makes an unset variable or a missing secret file a note, not an
	// error, so that a file can be checked where its secrets are not.
	Lenient bool
}

// Document is one parsed file, with all that has been found wrong with it.
type Document struct {
	Path string
	// Root is nil if the file did not parse.
	Root *Node
	// Secrets holds the secret values that have been read for the file.
	Secrets Secrets
	// Files lists the other files that have been read for it.
	Files []string

	env         Environment
	lines       []string
	diagnostics []*Diagnostic
	counts      map[Severity]int
	places      map[any]Entry // by a pointer to the decoded setting
	outside     hash.Hash     // of what was read from the environment; see TakeReads
}

func newDocument(path string, env Environment) *Document {
	if env.LookupEnv == nil {
		env.LookupEnv = os.LookupEnv
	}
	if env.ReadFile == nil {
		env.ReadFile = os.ReadFile
	}
	return &Document{Path: path, env: env, counts: map[Severity]int{}, places: map[any]Entry{}, outside: sha256.New()}
}

// Resolve makes a relative path start at the document's folder.
func (d *Document) Resolve(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(d.Path), path)
}

// LookupEnv reads a variable, and counts it in the next TakeReads.
func (d *Document) LookupEnv(name string) (string, bool) {
	value, ok := d.env.LookupEnv(name)
	fmt.Fprintf(d.outside, "%q=%q,", name, value)
	return value, ok
}

// ReadFile reads a file by a resolved path, and counts it in the next TakeReads.
func (d *Document) ReadFile(path string) ([]byte, error) {
	content, err := d.env.ReadFile(path)
	fmt.Fprintf(d.outside, "%q=%x,", path, sha256.Sum256(content))
	if !slices.Contains(d.Files, path) {
		d.Files = append(d.Files, path)
	}
	return content, err
}

// TakeReads sums up the variables and files that have been read since the last call.
func (d *Document) TakeReads() string {
	defer d.outside.Reset()
	return hex.EncodeToString(d.outside.Sum(nil))
}
