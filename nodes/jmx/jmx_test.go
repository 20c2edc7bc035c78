package jmx_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/dataflow/dataflow/e2e/pipetest"
	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/nodes/jmx"
)

const login = "username: reader, password: s3cret-pw, "

func pipeline(settings string) string {
	return `
sources:
	jvm: {type: jmx, ` + settings + `}
transforms:
	shown:
		type: map
		inputs: [jvm]
		steps:
			- set: {$event: {bean: "{{ $meta.bean }}", body: "{{ $event }}", meta: "{{ $meta }}"}}
sinks:
	out: {type: stdout, inputs: [shown]}
`
}

type polled struct {
	Bean string
	Body json.RawMessage
	Meta struct {
		Time        time.Time
		URL, Domain string
		Properties  map[string]string
	}
}

func (j *jvm) pipeline(settings string) string {
	return pipeline(fmt.Sprintf(`url: "%s", %s`, j.Addr(), settings))
}

// await returns the first n events.
func await(t *testing.T, rig *pipetest.Rig, n int) []polled {
	t.Helper()
	pipetest.Eventually(t, fmt.Sprint(n, " events"), func() bool { return len(rig.Stdout.Lines()) >= n })
	events := make([]polled, n)
	for i, line := range rig.Stdout.Lines()[:n] {
		if err := json.Unmarshal([]byte(line), &events[i]); err != nil {
			t.Fatal(err)
		}
	}
	return events
}

func bodies(events []polled) map[string]string {
	byBean := map[string]string{}
	for _, e := range events {
		byBean[e.Bean] = string(e.Body)
	}
	return byBean
}

func pollOnce(t *testing.T, settings string, beans int) []polled {
	t.Helper()
	return await(t, pipetest.New(t, jmx.Nodes).Start(startJVM(t).pipeline(login+"interval: 1h, "+settings)), beans)
}

func TestStringsAreThoseThatJavaReads(t *testing.T) {
	golden, err := os.ReadFile("testdata/java-strings.json")
	var want map[string]map[string]*string
	if err != nil || json.Unmarshal(golden, &want) != nil || len(want) == 0 {
		t.Fatal("cannot read Java's strings", err)
	}
	got := map[string]map[string]*string{}
	for _, e := range pollOnce(t, `beans: "same:*", values: string`, len(want)) {
		var attributes map[string]*string
		if err := json.Unmarshal(e.Body, &attributes); err != nil {
			t.Fatal(err)
		}
		got[e.Bean] = attributes
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestValues(t *testing.T) {
	for _, test := range []struct{ values, bean, want string }{
		{"typed", "same:type=Scalars", `{"Atomic":7,"Big":10000000000000000000000000,"Byte":-1,"Char":"€","Date":"2018-01-23T13:19:00.685Z",` +
			`"Decimal":-12.340,"Double":300.0,"Duration":-3723.5,"Enum":"SECONDS","Failure":"java.io.IOException: full","Flag":true,"Float":0.1,` +
			`"Id":"ffffffff-ffff-fffe-0000-000000000005","Instant":"1970-01-01T00:00:05.12Z","Int":70000,"Long":-9223372036854775808,"NaN":null,` +
			`"Name":"d:a=2,z=1","Null":null,"Short":-300,"Text \u0000😀":"a\"b\n\u0000é😀","True":true,"Uri":"kafka://a/b"}`},
		{"typed", "same:type=Open", `{"Pools":{"eden":{"history":[1,2],"used":5}},"Usage":{"history":[1,2],"used":5}}`},
		{"typed", "same:type=Table", `{"Rows":[{"id":2,"name":"b"},{"id":1,"name":"a"}]}`},
		{"typed", "same:type=Empty", `{}`},
		{"typed", "differs:type=Opaque", `{"Hashed":{"k":[1]},"Longs":[1,-2],"Point":{"x":1,"label":"p"},"Strings":["a",null]}`},
		{"string", "differs:type=Opaque", `{"Hashed":"{k=[1]}","Longs":"[1, -2]","Point":"Fixture$Point{x=1, label=p}","Strings":"[a, null]"}`},
	} {
		if got := pollOnce(t, fmt.Sprintf("beans: %q, values: %s", test.bean, test.values), 1)[0].Body; string(got) != test.want {
			t.Errorf("%s as %s:\n got %s\nwant %s", test.bean, test.values, got, test.want)
		}
	}
}

func TestMetadata(t *testing.T) {
	j, rig, now := startJVM(t), pipetest.New(t, jmx.Nodes), time.Unix(1516713540, 0)
	rig.Host.Clock = func() time.Time { return now }
	// The list is split at commas, and both patterns match the one bean.
	rig.Vars["BEANS"] = "same:type=Odd,a=2,*,same:a-b=1,*"
	e := await(t, rig.Start(j.pipeline(login+`interval: 1h, beans: "${BEANS}"`)), 1)[0]
	if e.Bean != `same:B=é,a=2,a-b=1,b="x,y=\"z\"",type=Odd` || e.Meta.Domain != "same" || e.Meta.Properties["b"] != `x,y="z"` ||
		!e.Meta.Time.Equal(now) || e.Meta.URL != fmt.Sprintf("service:jmx:rmi:///jndi/rmi://%s/jmxrmi", j.Addr()) {
		t.Errorf("got %+v", e)
	}
	if err := rig.Stop(pipetest.Patience); err != nil || len(rig.Stdout.Lines()) != 1 || j.called("queryNames") != 2 || j.called("close") != 1 {
		t.Errorf("stop: %v; calls: %v; events: %v", err, j.calls, rig.Stdout.Lines())
	}
}

func TestABadValueCostsOnlyItself(t *testing.T) {
	j, rig := startJVM(t), pipetest.New(t, jmx.Nodes)
	var later atomic.Int64
	rig.Host.Clock = func() time.Time { return time.Unix(later.Load(), 0) }
	rig.Start(j.pipeline(login + `interval: 5ms, beans: ["bad:*", "same:type=Empty"]`))
	want := map[string]string{"bad:type=NoBulk": `{"Good":1}`, "bad:type=Values": `{"A":1,"M":2,"Z":3}`, "same:type=Empty": `{}`}
	for poll := range slices.Chunk(await(t, rig, 3*len(want)), len(want)) {
		if diff := cmp.Diff(want, bodies(poll)); diff != "" {
			t.Error(diff)
		}
	}
	for _, reason := range []string{
		"no description", "contains itself", "reply is nested deeper", "limited to 16MiB", "is Externalizable", "begins no value", "NotSerializableException",
	} {
		if n := strings.Count(rig.Stderr.String(), reason); n != 1 {
			t.Errorf("%q was logged %d times", reason, n)
		}
	}

	// NoBulk takes one such call at each poll. Those of Values come only once in a while.
	surplus := func() (n int) {
		j.change(func() { n = j.calls["getAttribute"] - j.calls["queryNames"]/2 })
		return n
	}
	limit := surplus() + 2 // a poll may be under way
	if await(t, rig, len(rig.Stdout.Lines())+3*len(want)); surplus() > limit {
		t.Error("bad attributes are not remembered")
	}
	later.Store(3600)
	pipetest.Eventually(t, "bad attributes to be tried again", func() bool { return surplus() > limit+5 })
}

func TestAGetterThatHangsCostsOnlyItself(t *testing.T) {
	timeout := "1s"
	if *record != "" {
		timeout = "3s"
	}
	got := bodies(pollOnce(t, `beans: ["slow:*", "same:type=Empty"], timeout: `+timeout, 2))
	if diff := cmp.Diff(map[string]string{"slow:type=Getter": `{"Good":1}`, "same:type=Empty": `{}`}, got); diff != "" {
		t.Error(diff)
	}
}

func TestOnlyBeansThatCanChangeAreDescribedAgain(t *testing.T) {
	for bean, again := range map[string]bool{"same:type=Open": false, "same:type=Table": true} {
		j := startJVM(t)
		await(t, pipetest.New(t, jmx.Nodes).Start(j.pipeline(login+`interval: 1ms, beans: "`+bean+`"`)), 3)
		if n := j.called("getMBeanInfo"); n > 1 != again {
			t.Errorf("%s was described %d times", bean, n)
		}
	}
}

func TestAPollOutlivesItsSession(t *testing.T) {
	const beans = 150
	j, rig := startJVM(t), pipetest.New(t, jmx.Nodes)
	j.change(func() {
		j.before = func(method string) { j.expired = j.expired || method == "getAttributes" && j.calls[method] == beans/2 }
	})
	got := bodies(await(t, rig.Start(j.pipeline(login+`interval: 1h, beans: "load:*"`)), beans))
	for i := range beans {
		if body := got[fmt.Sprintf("load:name=m%d,type=Meter", i)]; string(event.Lookup([]byte(body), "Count")) != fmt.Sprint(i) {
			t.Errorf("bean %d is %q", i, body)
		}
	}
	if j.called("newClient") != 2 || strings.Contains(rig.Stderr.String(), "ERROR") {
		t.Errorf("%d logins", j.called("newClient"))
	}
}

func TestAJVMThatIsDownOrRestartsIsReportedOnce(t *testing.T) {
	for name, down := range map[string]bool{"down": true, "restarted": false} {
		t.Run(name, func(t *testing.T) {
			j, rig := startJVM(t), pipetest.New(t, jmx.Nodes)
			await(t, rig.Start(j.pipeline(login+`interval: 5ms, reconnect: {backoff: 1ms}, beans: "same:type=Empty"`)), 1)
			// At the start of a poll: in the middle, the bean being read is named in a warning.
			j.change(func() {
				j.before = func(method string) {
					if method == "queryNames" && j.run == 0 {
						j.down, j.expired, j.run = down, true, 1
					}
				}
			})
			if down {
				pipetest.Eventually(t, "many attempts", func() bool { return j.called("lookup") > 20 })
				j.change(func() { j.down = false })
			}
			pipetest.Eventually(t, "recovery", func() bool { return strings.Contains(rig.Stderr.String(), "recovered") })
			await(t, rig, len(rig.Stdout.Lines())+2)
			if log := rig.Stderr.String(); strings.Count(log, "ERROR") != 1 || strings.Contains(log, "WARN") {
				t.Error("want one error, and no warning")
			}
		})
	}
}

func TestAPollMakesItsAttemptsAndSaysWhyItFailed(t *testing.T) {
	for _, test := range []struct {
		settings, want string
		lookups        int
	}{
		{`url: "%s", username: reader, password: wrong-pw`, "Invalid username or password", 1},
		{`url: "%s"`, "Credentials required", 1},
		{`url: "service:jmx:rmi:///jndi/rmi://%s/other"`, "has no entry `other`", 4},
		{login + `url: "%s", tls: {insecure_skip_verify: true}`, "offers only plain connections", 4},
	} {
		j, rig := startJVM(t), pipetest.New(t, jmx.Nodes)
		rig.Start(pipeline(fmt.Sprintf(test.settings, j.Addr()) + ", interval: 1h, reconnect: {attempts: 4, backoff: 1ms}"))
		pipetest.Eventually(t, test.want, func() bool {
			return strings.Contains(rig.Stderr.String(), test.want) && j.called("lookup") >= test.lookups
		})
		_ = rig.Kill()
		if j.called("lookup") != test.lookups || test.lookups > 1 && j.called("newClient") > 0 || strings.Contains(rig.Stderr.String(), "-pw") {
			t.Errorf("%s: calls %v", test.settings, j.calls)
		}
	}
}

func TestMistakes(t *testing.T) {
	mistakes := map[string]string{
		`interval: 1s`:                                 "url",
		`url: "service:jmx:jmxmp://localhost:1"`:       "not the URL of JMX over RMI",
		`url: "localhost:1", beans: java.lang`:         "needs a domain and a colon",
		`url: "localhost:1", beans: ["a:b=c", "d=e"]`:  "`d=e` is not a bean name",
		`url: "localhost:1", password: s3cret-pw`:      "has no effect without `username`",
		`url: "localhost:1", registry_tls: true`:       "needs `tls`",
		`url: "localhost:1", reconnect: {attempts: 0}`: "attempts",
	}
	for _, settings := range slices.Sorted(maps.Keys(mistakes)) {
		if got := pipetest.New(t, jmx.Nodes).Problems(pipeline(settings)); !strings.Contains(got, mistakes[settings]) {
			t.Errorf("%s: got %q, want %q", settings, got, mistakes[settings])
		}
	}
}
