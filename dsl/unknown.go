package dsl

import (
	"reflect"
	"slices"
	"strings"
)

// reportUnknown reports a key that a map of settings does not take, with the best
// guess at what was meant. That setting is then not also reported as missing.
func (d *Document) reportUnknown(n, owner *Node, entry Entry, what string, settings []Setting, others []string) {
	key := entry.Key.Text
	problem := d.Errorf(entry.Key, "%s has no setting `%s`", what, key)
	var choices, missing []string
	for _, setting := range settings {
		if choices = append(choices, setting.Name); setting.Required && n.Get(setting.Name) == nil {
			missing = append(missing, setting.Name)
		}
		if holds(setting, key) {
			problem.Hint("it goes under `%s`", setting.Name)
		}
	}
	choices = append(choices, others...)
	meant, ok := Closest(key, choices)
	if name, _, glued := strings.Cut(key, ":"); glued && slices.Contains(choices, name) {
		// What follows the colon is the value, which may be a secret.
		problem.Message, owner.misspelt = "`"+name+":` needs a space after it", append(owner.misspelt, "`"+name+"`")
		return
	}
	if !ok && len(missing) == 1 && problem.Suggestion == "" {
		meant = missing[0]
		problem.Hint("did you mean `%s`?", meant)
	}
	problem.Suggest(key, choices)
	if owner.misspelt = append(owner.misspelt, "`"+meant+"`"); secretKey.MatchString(meant) || isSecret(settings, meant) {
		d.Secrets.Add(entry.Value.Text)
	}
}

// holds reports whether a setting is itself a map of settings, with one of a name.
func holds(setting Setting, name string) bool {
	t := setting.Field.Type
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t.Kind() == reflect.Struct && slices.ContainsFunc(Settings(t), func(inner Setting) bool { return inner.Name == name })
}

func isSecret(settings []Setting, name string) bool {
	return slices.ContainsFunc(settings, func(s Setting) bool { return s.Name == name && s.Field.Type == reflect.TypeFor[Secret]() })
}
