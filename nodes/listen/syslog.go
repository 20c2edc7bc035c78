package listen

import (
	"bytes"
	"strconv"
	"time"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl/exprs"
	"github.com/dataflow/dataflow/dsl/types"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/nodes/transport"
)

// Syslog receives RFC 5424 and RFC 3164 messages, and what senders make of them,
// as {message, host, app, pid, msgid, facility, severity, structured}. Whatever
// does not parse is kept in `message`.
type Syslog struct {
	Sockets
	Messages
	// Timezone is the zone of timestamps that name none: a name such as
	// Europe/Paris, an offset such as +02:00, or Local for this machine's.
	Timezone string `yaml:"timezone"`
}

// SetDefaults implements dsl.Defaulter.
func (s *Syslog) SetDefaults() { s.Timezone = "Local" }

var syslogBody = types.Object(
	types.Field{Name: "message", Type: types.String}, types.Field{Name: "host", Type: types.String},
	types.Field{Name: "app", Type: types.String}, types.Field{Name: "pid", Type: types.String},
	types.Field{Name: "msgid", Type: types.String}, types.Field{Name: "facility", Type: types.Int},
	types.Field{Name: "severity", Type: types.Int}, types.Field{Name: "structured", Type: types.MapOf(types.MapOf(types.Any))},
)

// Compile implements the node.
func (s *Syslog) Compile(c *spec.Context) spec.Source {
	zone, err := exprs.ParseZone(s.Timezone)
	if err != nil {
		c.Errorf(&s.Timezone, "%v", err)
	}
	decoder := spec.Transform{
		Ports:        spec.MainPort(types.PortOf(syslogBody)),
		NewProcessor: func(env *engine.Env) engine.Processor { return &syslogDecoder{clock: clock{zone: zone, now: env.Now}} },
	}
	return s.source(c, s.Apply(c, decoder), transport.Listener{
		MaxEventBytes: s.limit(c), Framing: transport.Framing{Delimiters: "\n\x00", Counted: true},
		NewUnpacker: stateless(func(datagram []byte, from *event.Origin, into *transport.Collector) { into.Add(datagram, from) }),
	})
}

// defaultPriority is user.notice, which RFC 3164 gives a message that has none.
const defaultPriority = 13

// syslogMessage is a parsed message. A field that it lacks is empty.
type syslogMessage struct {
	priority                    int
	time                        time.Time
	text, host, app, pid, msgid []byte
	// structured is a JSON object.
	structured []byte
}

type syslogDecoder struct {
	clock      clock
	structured structuredData
}

func (d *syslogDecoder) Process(v *event.View, out engine.Output) error {
	m := d.parse(v.Body, v.Arena)
	stamp := event.TimeValue(m.time)
	if stamp.Type != event.Time {
		stamp = event.TimeValue(d.clock.now())
	}
	v.SetTime(stamp.Int())
	v.SetBody(event.JSON, m.appendJSON(v.Arena.Alloc(len(v.Body)+len(v.Body)/4+128)))
	out.Emit(0, v)
	return nil
}

func (m *syslogMessage) appendJSON(dst []byte) []byte {
	dst = event.AppendString(append(dst, `{"message":`...), m.text)
	dst = appendIfAny(dst, `,"host":`, m.host)
	dst = appendIfAny(dst, `,"app":`, m.app)
	dst = appendIfAny(dst, `,"pid":`, m.pid)
	dst = appendIfAny(dst, `,"msgid":`, m.msgid)
	dst = strconv.AppendInt(append(dst, `,"facility":`...), int64(m.priority/8), 10)
	dst = strconv.AppendInt(append(dst, `,"severity":`...), int64(m.priority%8), 10)
	if m.structured != nil {
		dst = append(append(dst, `,"structured":`...), m.structured...)
	}
	return append(dst, '}')
}

func appendIfAny(dst []byte, key string, text []byte) []byte {
	if len(text) == 0 || string(text) == "-" {
		return dst
	}
	return event.AppendString(append(dst, key...), text)
}

func (d *syslogDecoder) parse(line []byte, arena *event.Arena) (m syslogMessage) {
	for n := len(line); n > 0 && (line[n-1] == '\n' || line[n-1] == '\r' || line[n-1] == 0); n-- {
		line = line[:n-1]
	}
	priority, rest, hasPriority := cutPriority(bytes.TrimPrefix(line, []byte("\ufeff")))
	m.priority, m.text = priority, rest
	if header, ok := bytes.CutPrefix(rest, []byte("1 ")); ok && hasPriority && d.parse5424(&m, header, arena) {
		return m
	}
	if stamp, after, ok := d.clock.cutLegacy(rest); ok {
		m.time, m.text = stamp, after
		m.cutSender(true)
	} else if hasPriority {
		m.cutSender(false)
	}
	return m
}

// cutPriority reads `<13>`. Some senders put a TCP frame's length before it even over UDP.
func cutPriority(line []byte) (priority int, rest []byte, ok bool) {
	_, rest, _ = cutNumber(line, 10)
	if rest, ok = bytes.CutPrefix(skipSpaces(rest), []byte("<")); ok {
		if priority, rest, ok = cutNumber(rest, 3); ok && priority <= 191 && len(rest) > 0 && rest[0] == '>' {
			return priority, rest[1:], true
		}
	}
	return defaultPriority, line, false
}

// parse5424 reads what follows the version. It enforces no lengths, and keeps
// structured data that is malformed in the text.
func (d *syslogDecoder) parse5424(m *syslogMessage, header []byte, arena *event.Arena) bool {
	word, rest := cutWord(header)
	stamp, ok := d.clock.parseISO(word)
	if !ok && string(word) != "-" {
		return false
	}
	var fields [4][]byte
	for i := range fields {
		if fields[i], rest = cutWord(rest); len(fields[i]) == 0 {
			return false
		}
	}
	m.time, m.host, m.app, m.pid, m.msgid = stamp, fields[0], fields[1], fields[2], fields[3]
	if word, text := cutWord(rest); string(word) == "-" {
		rest = text
	} else {
		m.structured, rest = d.structured.cut(rest, arena)
	}
	m.text = bytes.TrimPrefix(rest, []byte("\ufeff"))
	return true
}

// rsyslogTagBytes is where rsyslog cuts a tag when it forwards, colon or not.
const rsyslogTagBytes = 32

// cutSender takes `HOST TAG[pid]: `, or either half, off an RFC 3164 text. With
// no timestamp before it, a first word is a host only if a pid proves the layout.
func (m *syslogMessage) cutSender(stamped bool) {
	if m.cutTag(skipSpaces(m.text), false) {
		return
	}
	host, rest := cutWord(skipSpaces(m.text))
	if len(rest) == 0 || !isHostName(host) {
		return
	}
	withHost := *m
	withHost.host, withHost.text = host, rest
	if withHost.cutTag(rest, stamped); stamped || len(withHost.pid) > 0 {
		*m = withHost
	}
}

func (m *syslogMessage) cutTag(text []byte, mayBeCut bool) bool {
	word, rest := cutWord(text)
	// JSON is full of brackets and colons.
	if len(word) == 0 || word[0] == '{' || word[0] == '[' || word[0] == '"' {
		return false
	}
	app, pid, bracket := bytes.Cut(word, []byte("["))
	pid, after, closed := bytes.Cut(pid, []byte("]"))
	switch {
	case closed && len(after) > 1 && after[0] == ':':
		rest = text[len(word)-len(after)+1:]
	case closed && (len(after) == 0 || string(after) == ":"):
	case !bracket && word[len(word)-1] == ':':
		app = word[:len(word)-1]
	case mayBeCut && len(word) == rsyslogTagBytes && len(rest) > 0:
		pid = nil
	default:
		return false
	}
	m.app, m.pid, m.text = app, pid, rest
	return true
}

func isHostName(word []byte) bool {
	for _, c := range word {
		if (c|0x20)-'a' > 25 && c-'0' > 9 && c != '.' && c != '-' && c != '_' && c != ':' {
			return false
		}
	}
	return true
}

// cutWord cuts at the first space, and drops only that one.
func cutWord(text []byte) (word, rest []byte) {
	if i := bytes.IndexByte(text, ' '); i >= 0 {
		return text[:i], text[i+1:]
	}
	return text, nil
}

func skipSpaces(text []byte) []byte {
	for len(text) > 0 && text[0] == ' ' {
		text = text[1:]
	}
	return text
}

func cutNumber(text []byte, maxDigits int) (n int, rest []byte, ok bool) {
	i := 0
	for ; i < min(len(text), maxDigits) && text[i]-'0' <= 9; i++ {
		n = n*10 + int(text[i]-'0')
	}
	return n, text[i:], i > 0
}
