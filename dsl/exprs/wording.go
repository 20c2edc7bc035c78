package exprs

import (
	"regexp"
	"strings"
)

var goTypeNames = strings.NewReplacer(
	"map[string]interface {}", "object", "[]interface {}", "list", "[]string", "list", "interface {}", "any", "unknown and", "any and", "and unknown", "and nil",
	"float64", "float", "time.Time", "time", "time.Duration", "duration", "<nil>", "nil",
)

const convertHint = "write a number without quotes, or convert one side with int(…), float(…) or string(…)"

// rewordings turn the library's messages into ours. The first that matches is used.
var rewordings = []struct {
	pattern       *regexp.Regexp
	message, hint string
}{
	{regexp.MustCompile(`^invalid operation: [=!<>]+ \(mismatched types (?:(time) and (string)|(string) and (time))\)$`), "cannot compare $1$3 with $2$4", `make the string a time, as in date("2025-01-31")`},
	{regexp.MustCompile(`^invalid operation: [=!<>]+ \(mismatched types (?:(int|float) and (string)|(string) and (int|float))\)$`), "cannot compare $1$3 with $2$4", convertHint},
	{regexp.MustCompile(`^invalid operation: [=!<>]+ \(mismatched types (\S+) and (\S+)\)$`), "cannot compare $1 with $2", ""},
	{regexp.MustCompile(`^invalid operation: (\S+) \(mismatched types (string and \S+|\S+ and string)\)$`), "cannot use `$1` on $2", "convert one side with int(…), float(…) or string(…)"},
	{regexp.MustCompile(`^invalid operation: (\S+) \(mismatched types? (.*)\)$`), "cannot use `$1` on $2", ""},
	{regexp.MustCompile(`^cannot use (\S+) as type (\S+) in array$`), "cannot compare $1 with a list of $2", convertHint},
	{regexp.MustCompile(`^cannot use (\S+) as argument \(type (\S+)\) to call (\S+) ?$`), "`$3` takes $2 here, not $1", ""},
	{regexp.MustCompile(`^interface conversion: any is (\S+), not (\S+)$`), "a function was given $1 where it takes $2", ""},
	{regexp.MustCompile(`(?s)^error parsing regexp: (.*)`), "bad regex: $1", ""},
	{regexp.MustCompile(`^literal not terminated`), "a string is never closed", "end it with the quote that starts it"},
	{regexp.MustCompile(`^unexpected token EOF.*`), "the expression ends too soon", "check for a missing value or closing bracket"},
	{regexp.MustCompile(`^unexpected token \w+\("(.*)"\).*`), "unexpected `$1`", ""},
	{regexp.MustCompile(`^unrecognized character: \S+ '(.)'`), "unexpected `$1`", ""},
}

// habits are what other languages write, matched from where the library stopped.
var habits = []struct {
	pattern *regexp.Regexp
	hint    string
}{
	{regexp.MustCompile(`^[=!]~`), `match a regex with ` + "`matches`" + `, as in: name matches "^web"`},
	{regexp.MustCompile(`^=`), "compare with `==`"},
	{regexp.MustCompile(`^(AND|OR|NOT|IN)\b`), "write `and`, `or`, `not` and `in` in lower case"},
	{regexp.MustCompile(`^(contains|startsWith|endsWith|matches)\s*\(`), `it is an operator, as in: name $1 "web"`},
	{regexp.MustCompile(`^[“”‘’]`), `use straight quotes: "…"`},
	{regexp.MustCompile(`^(@\w+)`), `write a name with special characters as $$event["$1"]`},
	{regexp.MustCompile(`^\.([\pL_]\w*)`), "a field is a bare name: write `$1`"},
}

// reword returns a message from the library in the words of pipeline files, and
// a hint if the mistake is a common one. rest is the text from where it points.
func reword(message, rest string) (reworded, hint string) {
	message = goTypeNames.Replace(message)
	for _, r := range rewordings {
		if r.pattern.MatchString(message) {
			message, hint = r.pattern.ReplaceAllString(message, r.message), r.hint
			break
		}
	}
	for _, habit := range habits {
		if match := habit.pattern.FindString(rest); match != "" && strings.HasPrefix(message, "unexpected") {
			return message, habit.pattern.ReplaceAllString(match, habit.hint)
		}
	}
	return message, hint
}

// literals are what other languages call our constants. Here they would name fields.
var literals = map[string]string{
	"NULL": "nil", "None": "nil", "True": "true", "TRUE": "true", "False": "false", "FALSE": "false",
}
