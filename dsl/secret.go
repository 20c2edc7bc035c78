package dsl

import (
	"iter"
	"slices"
	"strings"

	"github.com/dataflow/dataflow/engine/event"
)

// Secret is a setting that must never be shown. It prints as stars.
type Secret struct{ value string }

// Reveal returns the value, for sending to the server that it is meant for.
func (s Secret) Reveal() string { return s.value }

// IsSet reports whether the secret has a value.
func (s Secret) IsSet() bool { return s.value != "" }

func (Secret) String() string { return event.Masked }

// AddSecret remembers text that a setting has expanded to. A variable that is not
// set stands as written, and its name is no secret.
func (d *Document) AddSecret(setting *Node, text string) {
	if !setting.unknown || text != setting.Text {
		d.Secrets.Add(text)
	}
}

// Secrets is a set of values to keep out of messages.
type Secrets struct{ values []string }

// A shorter value would match all over a message, and so give itself away.
const minSecretLength = 4

// Add remembers a value.
func (s *Secrets) Add(value string) {
	if len(value) >= minSecretLength && !slices.Contains(s.values, value) {
		s.values = append(s.values, value)
		// The longest goes first, in case one holds another.
		slices.SortFunc(s.values, func(a, b string) int { return len(b) - len(a) })
	}
}

// All yields the values, so that the sets of several files can be joined.
func (s *Secrets) All() iter.Seq[string] { return slices.Values(s.values) }

// Redact replaces each secret in text with stars.
func (s *Secrets) Redact(text string) string {
	return s.replace(text, func(string) string { return event.Masked })
}

func (s *Secrets) replace(text string, mask func(secret string) string) string {
	for _, secret := range s.values {
		text = strings.ReplaceAll(text, secret, mask(secret))
	}
	return text
}
