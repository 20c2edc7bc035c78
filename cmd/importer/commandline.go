package importer

import (
	"errors"
	"fmt"
	"strings"

	"github.com/google/shlex"
)

// Words splits a saved command line as a shell would, but runs and expands nothing.
func Words(text string) ([]string, error) {
	text = strings.NewReplacer("\\\r\n", "", "\\\n", "", "\r", "\n").Replace(text)
	words, err := shlex.Split(text)
	if err != nil {
		return nil, errors.New("a quote is not closed, or the last character is a backslash")
	}
	for i, word := range words {
		if strings.ContainsAny(word, "$`") {
			// The word itself is not shown, as it may be a secret.
			return nil, fmt.Errorf("word %d has a $ or ` that only a shell can expand: write its value, or give the flags on the command line", i+1)
		}
	}
	return words, nil
}
