package importer

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/magiconair/properties"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/dataflow/dataflow/dsl"
)

// MaxFileBytes is the size of the largest configuration file.
const MaxFileBytes = 1 << 20

// Decode returns the text of a file in UTF-8, or in UTF-16 with a byte order mark.
// Bytes that are neither become U+FFFD.
func Decode(content []byte) (string, error) {
	if len(content) > MaxFileBytes {
		return "", fmt.Errorf("the file is larger than %s", dsl.Size(MaxFileBytes))
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), content)
	return string(text), err
}

// ReadProperties reads a file by the rules of java.util.Properties. As there,
// `${…}` is not expanded, the last value of a key wins, and spaces after a value stay.
func ReadProperties(content []byte) (map[string]string, error) {
	text, err := Decode(content)
	if err != nil {
		return nil, err
	}
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	loaded, err := loader.LoadBytes([]byte(joinSurrogates(joinLines(text))))
	if err != nil {
		return nil, errors.New(strings.Replace(err.Error(), "properties: Line", "line", 1))
	}
	values := loaded.Map()
	for _, key := range loaded.Keys() {
		if strings.ContainsRune(key+values[key], utf8.RuneError) {
			return nil, Problem{key, `the text is not UTF-8: save the file as that, or write characters like \u00e9`}
		}
	}
	return values, nil
}

// joinLines puts each entry on one line, and keeps the number of lines. The
// library continues neither a key, nor a line that ends in CRLF.
func joinLines(text string) string {
	var out, entry strings.Builder
	lines := 0
	for line := range strings.SplitSeq(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)+"\n", "\n") {
		line = strings.TrimLeft(line, " \t\f")
		if lines++; entry.Len() == 0 && strings.IndexAny(line, "#!") == 0 {
			line = ""
		}
		if backslashes := len(line) - len(strings.TrimRight(line, `\`)); backslashes%2 == 1 {
			entry.WriteString(line[:len(line)-1])
			continue
		}
		// Java allows an entry with no key, such as a rule of equals signs. The library does not.
		if line = entry.String() + line; strings.IndexAny(line, "=:") != 0 {
			out.WriteString(line)
		}
		out.WriteString(strings.Repeat("\n", lines))
		entry.Reset()
		lines = 0
	}
	return out.String()
}

// joinSurrogates spells out the characters that take two \u escapes, which the
// library would read as two broken ones.
func joinSurrogates(text string) string {
	escapes := regexp.MustCompile(`\\\\|\\u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}`)
	return escapes.ReplaceAllStringFunc(text, func(pair string) string {
		if pair == `\\` {
			return pair
		}
		high, _ := strconv.ParseUint(pair[2:6], 16, 16) // the pattern has checked the digits
		low, _ := strconv.ParseUint(pair[8:], 16, 16)
		return string(utf16.DecodeRune(rune(high), rune(low)))
	})
}
