package connector

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
)

var (
	// jaasToken matches a comment, a string in either quotes, `=`, `;` or a word.
	jaasToken  = regexp.MustCompile(`(?s)//[^\n]*|/\*.*?\*/|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|(?:\$\{[^}]*\}|[^\s=;"'])+|\S`)
	jaasEscape = regexp.MustCompile(`(?s)\\(?:[0-3][0-7]{2}|[0-7]{1,2}|.)`)

	// No error quotes the line, since it holds a password.
	errJAAS = errors.New(`not a JAAS line: write it like LoginModule required username="…" password="…";`)
)

// parseJAAS returns the options of a line that configures one login module.
func parseJAAS(line string) (map[string]string, error) {
	var tokens []string
	for _, token := range jaasToken.FindAllString(line, -1) {
		if !strings.HasPrefix(token, "//") && !strings.HasPrefix(token, "/*") {
			tokens = append(tokens, token)
		}
	}
	if len(tokens) < 3 || tokens[len(tokens)-1] != ";" {
		return nil, errJAAS
	}
	switch strings.ToLower(tokens[1]) {
	case "required", "requisite", "sufficient", "optional":
	default:
		return nil, errJAAS
	}
	options := map[string]string{}
	for rest := tokens[2 : len(tokens)-1]; len(rest) > 0; rest = rest[3:] {
		if len(rest) < 3 || rest[1] != "=" || len(rest[2]) == 1 && strings.ContainsAny(rest[2], `=;"'`) {
			return nil, errJAAS
		}
		options[unquoteJAAS(rest[0])] = unquoteJAAS(rest[2])
	}
	return options, nil
}

// unquoteJAAS follows java.io.StreamTokenizer, where an unknown escape is its letter.
func unquoteJAAS(token string) string {
	if len(token) < 2 || token[0] != '"' && token[0] != '\'' {
		return token
	}
	return jaasEscape.ReplaceAllStringFunc(token[1:len(token)-1], func(escape string) string {
		if code, err := strconv.ParseUint(escape[1:], 8, 8); err == nil {
			return string(rune(code))
		}
		if i := strings.Index("abfnrtv", escape[1:]); i >= 0 {
			return "\a\b\f\n\r\t\v"[i : i+1]
		}
		return escape[1:]
	})
}
