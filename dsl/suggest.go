package dsl

import (
	"strings"

	"github.com/agext/levenshtein"
)

// Suggest adds the hint "did you mean" if one of the choices is close to name,
// and otherwise lists them if they are few.
func (p *Diagnostic) Suggest(name string, choices []string) *Diagnostic {
	const fewChoices = 24
	if closest, ok := Closest(name, choices); ok {
		return p.Hint("did you mean `%s`?", closest)
	}
	if len(choices) > 0 && len(choices) <= fewChoices {
		return p.Hint("the choices are `%s`", strings.Join(choices, "`, `"))
	}
	return p
}

var separators = strings.NewReplacer("-", "", "_", "", ".", "")

// Closest returns the choice that name is most likely a misspelling of.
func Closest(name string, choices []string) (closest string, ok bool) {
	name = separators.Replace(strings.ToLower(name))
	// Two edits cover one pair of swapped letters.
	best := max(min(len(name)/2, 2), len(name)/3) + 1
	for _, choice := range choices {
		plain := separators.Replace(strings.ToLower(choice))
		distance := best
		if abs(len(plain)-len(name)) < best {
			distance = levenshtein.Distance(name, plain, nil)
		}
		if distance >= best && !ok && len(name) >= 4 && len(plain) >= 4 && (strings.HasPrefix(plain, name) || strings.HasPrefix(name, plain)) {
			closest, ok = choice, true
		} else if distance < best {
			closest, ok, best = choice, true, distance
		}
	}
	return closest, ok
}

func abs(n int) int { return max(n, -n) }
