package connector

import (
	"cmp"
	"fmt"
	"regexp"
	"time"
)

func wholeMatch(pattern string) string { return "^(?:" + pattern + ")$" }

// pattern is a Java regular expression that means the same in RE2.
func (p property) pattern() string {
	pattern := p.text()
	if _, err := regexp.Compile(pattern); err != nil {
		p.refuse("%v. Patterns are RE2 here, which has no lookaround, backreferences or possessive quantifiers", err)
	} else if javaOnlyClass.MatchString(pattern) {
		p.refuse("patterns are RE2 here, which reads a class inside a class, and `&&`, as plain characters")
	}
	return pattern
}

var javaOnlyClass = regexp.MustCompile(`^(?:\\.|[^\\])*?\[(?:\\.|[^\\\]])*?(?:&&|\[)`)

func matchesWhole(pattern, text string) bool {
	matched, err := regexp.MatchString(wholeMatch(trim(pattern)), text)
	return err == nil && matched
}

var javaOffset = regexp.MustCompile(`^GMT([+-])(\d\d?):?(\d\d)?$`)

// timeZone respells an id of java.util.TimeZone for parse_time.
func (p property) timeZone() string {
	id := p.text()
	if match := javaOffset.FindStringSubmatch(id); match != nil {
		return fmt.Sprintf("%s%02s:%02s", match[1], match[2], match[3])
	}
	// Java takes these for regions, summer time included.
	id = cmp.Or(map[string]string{
		"PST": "America/Los_Angeles", "CST": "America/Chicago", "AST": "America/Anchorage", "ECT": "Europe/Paris", "IST": "Asia/Kolkata", //nolint:misspell // a zone
		"BST": "Asia/Dhaka", "CTT": "Asia/Shanghai", "JST": "Asia/Tokyo", "AET": "Australia/Sydney", "NST": "Pacific/Auckland",
	}[id], id)
	if _, err := time.LoadLocation(id); err != nil {
		p.refuse("`%s` is not a zone such as Europe/Paris or GMT+2. For an id that Java does not know, the connector took GMT", p.written)
	}
	return id
}
