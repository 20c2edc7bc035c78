package dsl

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/dataflow/dataflow/engine/event"
)

// Template is a value that may vary by event through {{ … }}. It is compiled in
// a second pass, once the type of the node's input is known.
type Template struct{ *Node }

// Expression is a bare expression, compiled in the same pass as a Template.
type Expression struct{ *Node }

// Field is a path into an event, such as a.b, a["b.c"], $event or $meta.x.
type Field struct {
	Path event.Path
	Node *Node
}

// Named is one entry of a map. A []Named[T] setting is a map that keeps its order.
type Named[T any] struct {
	Name  string
	Key   *Node
	Value T
}

func (n *Named[T]) entry(key *Node) any {
	n.Name, n.Key = key.Text, key
	return &n.Value
}

// File is a path on disk. A relative one starts at the pipeline file's folder.
type File string

// Size is a number of bytes, written like 512, 64KiB or 1.5GB.
type Size int64

// UnmarshalText reads a size.
func (s *Size) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	if err != nil || n > 1<<50 || strings.Contains(string(text), ",") {
		return fmt.Errorf("`%s` is not a size: write it like 512KiB or 64MiB", text)
	}
	*s = Size(n)
	return nil
}

// String spells the size exactly, in the largest unit that can.
func (s Size) String() string {
	for i, unit := range []string{"GiB", "MiB", "KiB"} {
		if bytes := Size(1) << (30 - 10*i); s != 0 && s%bytes == 0 {
			return fmt.Sprint(int64(s/bytes), unit)
		}
	}
	return strconv.FormatInt(int64(s), 10)
}

var days = regexp.MustCompile(`^(\d{1,5})d$`)

// ParseDuration reads a duration such as 500ms, 30s, 1h30m or 7d.
func ParseDuration(text string) (time.Duration, error) {
	plain := strings.ReplaceAll(text, " ", "")
	if match := days.FindStringSubmatch(plain); match != nil {
		n, err := strconv.Atoi(match[1])
		return time.Duration(n) * 24 * time.Hour, err
	}
	duration, err := time.ParseDuration(plain)
	if _, notNumber := strconv.ParseFloat(plain, 64); err != nil && notNumber == nil {
		return 0, fmt.Errorf("`%s` has no unit: write %[1]sms or %[1]ss", text)
	}
	if err != nil || duration < 0 {
		return 0, fmt.Errorf("`%s` is not a duration: write it like 500ms, 30s or 5m", text)
	}
	return duration, nil
}

// URL is an http or https address. It prints without its password.
type URL struct{ url.URL }

// UnmarshalText reads a URL.
func (u *URL) UnmarshalText(text []byte) error {
	// The text is not repeated, since it may hold a password.
	parsed, err := url.Parse(string(text))
	switch {
	case !strings.Contains(string(text), "://"):
		return errors.New("the URL has no scheme: start it with https:// or http://")
	case err != nil:
		return errors.New("not a valid URL: write it like https://host:8088")
	case parsed.Scheme != "http" && parsed.Scheme != "https":
		return fmt.Errorf("the URL's scheme is `%s`: it must be https or http", parsed.Scheme)
	case parsed.Hostname() == "":
		return errors.New("the URL has no host")
	case parsed.Port() != "" && !validPort(parsed.Port()):
		return fmt.Errorf("the URL's port, %s, is not between 0 and 65535", parsed.Port())
	}
	u.URL = *parsed
	return nil
}

func (u URL) String() string { return u.Redacted() }

// HostPort is a network address such as localhost:9092.
type HostPort string

// UnmarshalText reads an address.
func (h *HostPort) UnmarshalText(text []byte) error {
	_, port, err := net.SplitHostPort(string(text))
	if err != nil || !validPort(port) || strings.ContainsAny(string(text), "/ ,") {
		return fmt.Errorf("`%s` is not an address: write host:port", text)
	}
	*h = HostPort(text)
	return nil
}

func validPort(port string) bool {
	_, err := strconv.ParseUint(port, 10, 16)
	return err == nil
}
