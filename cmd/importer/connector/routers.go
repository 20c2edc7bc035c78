package connector

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/dataflow/dataflow/cmd/importer"
)

const routedTopic = "$meta.routed_topic"

// route gives the record another topic. A sink's records keep $meta.topic, by which
// their index is chosen.
func (x *transform) route(topic string) {
	if x.when != "" {
		topic, x.when = fmt.Sprintf("%s ? %s : %s", x.when, topic, x.topic), ""
	}
	x.step("set", assign(routedTopic, importer.Template(topic)))
	x.topic = routedTopic
}

var javaReplacement = regexp.MustCompile(`(?s)\\.|\$\d+|\$\{\w+\}|\$`)

func routeByRegex(x *transform) {
	pattern, written := x.get("regex").required().pattern(), x.get("replacement")
	if !written.given {
		written.required()
	}
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return
	}
	replacement := javaReplacement.ReplaceAllStringFunc(written.text(), func(token string) string {
		switch group := strings.Trim(token[1:], "{}"); {
		case token[0] == '\\':
			return strings.ReplaceAll(token[1:], "$", "$$")
		case compiled.SubexpIndex(group) > 0:
			return token
		default:
			return numberedGroup(written, group, compiled.NumSubexp())
		}
	})
	x.route(fmt.Sprintf("regex_replace(%s, %s, %s)", x.topic, importer.Quote(wholeMatch(pattern)), importer.Quote(replacement)))
}

// numberedGroup takes as many digits as name a group, as Java does.
func numberedGroup(written property, digits string, groups int) string {
	group, used := 0, 0
	for ; used < len(digits) && digits[used]-'0' <= 9 && group*10+int(digits[used]-'0') <= groups; used++ {
		group = group*10 + int(digits[used]-'0')
	}
	if used == 0 {
		written.refuse("the pattern has no group `$%s`", digits)
	}
	return fmt.Sprintf("${%d}%s", group, digits[used:])
}

func routeByTimestamp(x *transform) {
	format, layout := x.get("topic.format"), x.get("timestamp.format")
	if !format.given {
		format = format.part("${topic}-${timestamp}")
	}
	if !layout.given {
		layout = layout.part("yyyyMMdd")
	}
	stamp := fmt.Sprintf("format_time(%s, %s)", x.timestamp, importer.Quote(layout.text()))
	const mark = "\x00"
	marked := strings.NewReplacer("${topic}", mark+"${topic}"+mark, "${timestamp}", mark+"${timestamp}"+mark).Replace(format.required().text())
	var terms []string
	for piece := range strings.FieldsFuncSeq(marked, func(r rune) bool { return string(r) == mark }) {
		terms = append(terms, cmp.Or(map[string]string{"${topic}": x.topic, "${timestamp}": stamp}[piece], importer.Quote(piece)))
	}
	x.route(strings.Join(terms, " + "))
}
