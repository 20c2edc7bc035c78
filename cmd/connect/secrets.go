package connect

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/dataflow/dataflow/cmd/importer"
	plugins "github.com/dataflow/dataflow/cmd/importer/connector"
)

// mask stands for a secret in every reply.
const mask = "********"

var (
	// A config provider's reference says only where the secret is.
	reference = regexp.MustCompile(`^\$\{\w+:[^{}]*\}$`)
	urlLogin  = regexp.MustCompile(`(://[^/:@\s]*:)[^/\s]+@`)
)

func maskValue(property, value string) string {
	if plugins.IsSecret(property) && value != "" && !reference.MatchString(value) {
		return mask
	}
	return urlLogin.ReplaceAllString(value, "${1}"+mask+"@")
}

// masked returns a copy of a configuration that may be shown.
func masked(config map[string]string) map[string]string {
	shown := make(map[string]string, len(config))
	for property, value := range config {
		shown[property] = maskValue(property, value)
	}
	return shown
}

// unmask puts the real value wherever a configuration has what was shown for it.
// A mask that is left would become the password, so it is a problem.
func unmask(config map[string]string, replaced *connector) (problems importer.Problems) {
	for _, property := range slices.Sorted(maps.Keys(config)) {
		value := config[property]
		if isMasked := value == mask && plugins.IsSecret(property) || strings.Contains(value, ":"+mask+"@"); !isMasked {
			continue
		}
		if replaced != nil && maskValue(property, replaced.Config[property]) == value {
			config[property] = replaced.Config[property]
		} else {
			problems = append(problems, importer.Problem{Property: property, Message: "is masked, and this connector has no such value to keep: give the real one"})
		}
	}
	return problems
}
