package httpnode

import (
	"errors"
	"net/url"
	"strings"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/dsl/exprs"
	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/nodes/transport"
)

// target is a URL whose path and query may vary by event. Its host never does,
// or an event could send itself, and the sink's credentials, anywhere.
type target struct {
	*exprs.Expr
	varies bool
	// sample is the URL with a stand-in for each part that varies.
	sample dsl.URL
	// probe is the URL if it is fixed, and otherwise the root of its server.
	probe string
	// hollow is the number of hollow segments that the file itself writes.
	hollow int
}

func compileTarget(c *spec.Context, setting *dsl.Template) (t target) {
	if setting.Node == nil {
		return t
	}
	if !setting.IsScalar() {
		c.Errorf(setting, "`url` takes one value, not %s", setting.Kind)
		return t
	}
	pieces, sample := c.Pieces(setting.Node), ""
	for i, piece := range pieces {
		if value, ok := piece.Constant(); ok {
			sample += string(value.Text(nil))
			continue
		}
		if _, rest, _ := strings.Cut(sample, "://"); !strings.ContainsAny(rest, "/?") {
			c.Errorf(setting, "only the path and query of `url` can vary by event").
				Hint("write the scheme and host out, and use a `route` to choose between servers")
			return t
		}
		pieces[i], sample, t.varies = piece.Escaped(escape), sample+"x", true
	}
	parsed := &t.sample
	if err := parsed.UnmarshalText([]byte(sample)); err != nil {
		c.Errorf(setting, "`url`: %v", err)
	}
	password, _ := parsed.User.Password()
	c.Doc.Secrets.Add(password)
	t.Expr, t.probe, t.hollow = exprs.Joined(pieces), sample, hollowSegments(sample)
	if t.varies {
		t.probe = (&url.URL{Scheme: parsed.Scheme, User: parsed.User, Host: parsed.Host}).String()
	}
	c.Rendered = append(c.Rendered, spec.Rendered{Name: "url", Expr: t.Expr, Secret: password != "" || len(t.SecretsAt(event.Path{})) > 0})
	return t
}

// escape leaves only what means nothing in a path or in a query.
func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

func hollowSegments(address string) int {
	path, _, _ := strings.Cut(address, "?")
	return transport.HollowSegments(path)
}

// maxFieldBytes is the most that an event may make of the URL or a header. Few
// servers take more, and their refusal would hold the flow.
const maxFieldBytes = 8000

func (t *target) render(v *event.View) ([]byte, error) {
	address, err := t.Text(v)
	switch {
	case err != nil || !t.varies:
		return address, err
	case len(address) > maxFieldBytes:
		return nil, errors.New("the event makes the `url` longer than 8000 bytes")
	case hollowSegments(event.Borrow(address)) > t.hollow:
		return nil, errors.New("the event makes a part of the `url`'s path empty, `.` or `..`")
	}
	return address, nil
}
