package exprs

import (
	"strings"
	"testing"
)

func TestURLAndObjectFunctions(t *testing.T) {
	const body = `{"r":"GET /users/7/a%20b?z=2&k=b&k=a HTTP/1.1","n":5,"o":{"a":1.0,"b.c":"x","a":2.50,"p_k":0}}`
	for expression, want := range map[string]string{
		`url_shape(r, ["/users/:id/x", "/users/:id/:file"], ["k"])`: `{"method":"GET","protocol_version":"HTTP/1.1",` +
			`"uri":"/users/7/a%20b?z=2&k=b&k=a","path":"/users/7/a b","path_id":"7","path_file":"a b","pathshape":"/users/:id/:file",` +
			`"query":"z=2&k=b&k=a","query_k":"a, b","queryshape":"k=?&k=?&z=?","shape":"/users/:id/:file?k=?&k=?&z=?"}`,
		`url_shape("https://h/a b")`:                     `{"uri":"https://h/a","path":"/a","pathshape":"/a","shape":"/a"}`,
		`url_shape("GET /%zz HTTP/1.0")`:                 `{"method":"GET","protocol_version":"HTTP/1.0"}`,
		`url_shape(r, ["/users/:id"]).pathshape`:         `"/users/7/a b"`,
		`url_shape(r, ["/users/*"]).pathshape`:           `"/users/*"`,
		`url_shape("/users/", ["/users/:id"]).pathshape`: `"/users/"`,
		`url_shape(r, nil, "all").query_z`:               `"2"`,
		`url_shape(r).query_z`:                           ``,
		`url_shape(n)`:                                   ``,
		`url_shape(missing)`:                             ``,
		`url_shape(r, "/users")`:                         `!as a list`,
		`values_at(o, ["b.c", 5, "nope", "a"])`:          `["x",null,2.50]`,
		`values_at(o, ["a"])`:                            `[2.50]`,
		`values_at(o, ["b.c"])`:                          `["x"]`,
		`values_at(o, missing)`:                          `[]`,
		`values_at(n, ["a"])`:                            `!takes an object and a list`,
		`values_at(o, map(1..65, string(#)))`:            `!at most 64 names`,
		`merge({a: 1, b: 2}, {a: 3, c: 4})`:              `{"a":3,"b":2,"c":4}`,
		`merge({p_k: 0}, {k: 1, "\"": 2}, "p_")`:         `{"p_k":1,"p_\"":2}`,
		`merge({a: 1}, missing, "p_")`:                   `{"a":1}`,
		`[text_or_nil("a"), text_or_nil(""), text_or_nil(n), list_or_nil([0]), list_or_nil(fromJSON("[ ]")), list_or_nil(r)]`: `["a",null,null,[0],null,null]`,

		`[count_or_nil(n), count_or_nil(2.9), count_or_nil(0.9), count_or_nil("5"), count_or_nil(1e300)]`: `[5,2,null,null,null]`,

		`regex_extract(r, "/users/([0-9]+)", 1)`: `"7"`,
		`merge(o, n)`:                            `!takes two objects`,
	} {
		e, view, problems := compileTemplate(t, quoted(expression), body)
		if len(problems) > 0 {
			t.Fatalf("%s: %v", expression, problems)
		}
		got, err := e.JSON(view)
		message, fails := strings.CutPrefix(want, "!")
		if fails != (err != nil) || fails && !strings.Contains(err.Error(), message) || !fails && string(got) != want {
			t.Errorf("%s gave %s, %v; want %s", expression, got, err, want)
		}
	}
}
