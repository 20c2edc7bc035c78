//go:build e2e

package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	diff "github.com/google/go-cmp/cmp"

	"github.com/dataflow/dataflow/e2e/harness"
	"github.com/dataflow/dataflow/e2e/pipetest"
)

// restStep is one call that both workers are sent. NAME stands for the connector,
// CLASS for its class and CONFIG for the properties that it needs.
type restStep struct {
	request, body, contentType string
	// view, if set, reduces a reply to what the two must agree on.
	view func(any) any
	// crashes says that Kafka Connect answers 500 to the mistake, and dataflow 400.
	crashes bool
}

// withoutMessage is for refusals in which Kafka Connect quotes Java's own words.
func withoutMessage(reply any) any { return without(reply, "message") }

// inTaskOrder is for a status whose tasks Kafka Connect lists in any order.
func inTaskOrder(reply any) any {
	tasks, _ := reply.(map[string]any)["tasks"].([]any)
	slices.SortFunc(tasks, func(a, b any) int { return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	return reply
}

// withoutTasks is for replies that Kafka Connect sends before it has made the tasks.
func withoutTasks(reply any) any { return without(reply, "tasks") }

func without(reply any, key string) any {
	if object, ok := reply.(map[string]any); ok && object[key] != nil {
		object[key] = shapeOf(object[key]) != nil
	}
	return reply
}

// shapeOf keeps a reply's keys and types, and of a list its first element's.
func shapeOf(value any) any {
	switch value := value.(type) {
	case map[string]any:
		delete(value, "order") // kept for clients of Kafka 3
		for key, member := range value {
			if value[key] = shapeOf(member); value[key] == "<nil>" { // an unset string
				value[key] = "string"
			}
		}
		return value
	case []any:
		for _, first := range value {
			return []any{shapeOf(first)}
		}
		return value
	default:
		return fmt.Sprintf("%T", value)
	}
}

// restSteps is a connector's life. Each refusal comes with a real connector beside it.
var restSteps = []restStep{
	{request: "GET /"},
	{request: "GET /health"},
	{request: "GET /connector-plugins", view: shapeOf},
	{request: "GET /connector-plugins/CLASS/config", view: shapeOf},
	{request: "GET /connector-plugins/Nothing/config"},
	{request: "PUT /connector-plugins/CLASS/config/validate", body: `{"name": "NAME", CONFIG}`, view: shapeOf},
	{request: "PUT /connector-plugins/CLASS/config/validate", body: `{"name": "NAME", "tasks.max": "many", CONFIG}`, view: wrongProperties},
	{request: "PUT /connector-plugins/CLASS/config/validate", body: `{"name": "NAME"}`, crashes: true},
	{request: "PUT /connector-plugins/Nothing/config/validate", body: `{"name": "NAME", CONFIG}`, view: withoutMessage},

	{request: "GET /connectors/NAME"},
	{request: "GET /connectors/NAME/config"},
	{request: "GET /connectors/NAME/status"},
	{request: "GET /connectors/NAME/tasks"},
	{request: "GET /connectors/NAME/tasks/0/status"},
	{request: "PUT /connectors/NAME/pause"},
	{request: "PUT /connectors/NAME/resume"},
	{request: "PUT /connectors/NAME/stop"},
	{request: "POST /connectors/NAME/restart"},
	{request: "POST /connectors/NAME/tasks/0/restart"},
	{request: "PATCH /connectors/NAME/config", body: `{}`},
	{request: "DELETE /connectors/NAME"},
	{request: "GET /nothing"},
	{request: "DELETE /connectors"},

	{request: "POST /connectors", body: `{"name": "NAME", "config": {"connector.class": "Nothing"}}`, view: withoutMessage},
	{request: "POST /connectors", body: `{"name": "NAME", "config": {"tasks.max": 0, CONFIG}}`, view: withoutMessage},
	{request: "POST /connectors", body: `{"name": "NAME", "config": {"name": "other", CONFIG}}`},
	{request: "POST /connectors", body: `{"name": "", "config": {CONFIG}}`, view: withoutMessage},
	{request: "POST /connectors", body: `{"name": "NAME", "config": {CONFIG}}`, contentType: "application/x-www-form-urlencoded", view: withoutMessage},
	{request: "POST /connectors/", body: `{"name": " NAME ", "config": {"tasks.max": 2, "errors.log.enable": true, CONFIG}}`, view: withoutTasks},
	{request: "GET /connectors/NAME/status"},
	{request: "POST /connectors", body: `{"name": "NAME", "config": {CONFIG}}`},
	{request: "GET /connectors", view: onlyOurs},
	{request: "GET /connectors?expand=status&expand=info", view: onlyOurs},
	{request: "GET /connectors?expand=status", view: onlyOurs},
	{request: "GET /connectors/NAME"},
	{request: "GET /connectors/NAME/config/"},
	{request: "GET /connectors/NAME/tasks"},
	{request: "GET /connectors/NAME/tasks/1/status"},
	{request: "GET /connectors/NAME/tasks/2/status"},

	{request: "POST /connectors/NAME/restart?includeTasks=true&onlyFailed=true", view: inTaskOrder},
	{request: "POST /connectors/NAME/restart?includeTasks=true", view: inTaskOrder},
	{request: "GET /connectors/NAME/status"},
	{request: "POST /connectors/NAME/restart"},
	{request: "POST /connectors/NAME/tasks/1/restart"},
	{request: "POST /connectors/NAME/tasks/2/restart"},
	{request: "PUT /connectors/NAME/pause"},
	{request: "PUT /connectors/NAME/pause"},
	{request: "GET /connectors/NAME/status"},
	{request: "PUT /connectors/NAME/stop"},
	{request: "GET /connectors/NAME/status"},
	{request: "GET /connectors/NAME"},
	{request: "GET /connectors/NAME/tasks"},
	{request: "PUT /connectors/NAME/resume"},
	{request: "GET /connectors/NAME/status"},

	{request: "PUT /connectors/NAME/config", body: `{"name": "other", CONFIG}`},
	{request: "PUT /connectors/NAME/config", body: `{"tasks.max": "2", "errors.log.enable": "false", CONFIG}`},
	{request: "PATCH /connectors/NAME/config", body: `{"errors.log.enable": null, "errors.tolerance": "all"}`},
	{request: "DELETE /connectors/NAME"},
	{request: "GET /connectors/NAME/status"},
	{request: "PUT /connectors/NAME/config", body: `{CONFIG}`, view: withoutTasks},
	{request: "DELETE /connectors/NAME"},
	{request: "GET /connectors/NAME/status"},
	{request: "POST /connectors", body: `{"name": "NAME", "initial_state": "STOPPED", "config": {CONFIG}}`},
	{request: "GET /connectors/NAME/status"},
	{request: "DELETE /connectors/NAME"},
}

// onlyOurs leaves out the connectors of other tests.
func onlyOurs(reply any) any {
	if byName, ok := reply.(map[string]any); ok {
		return byName["NAME"]
	}
	return slices.Contains(reply.([]any), any("NAME"))
}

func wrongProperties(reply any) any {
	wrong := map[any]bool{}
	for _, config := range reply.(map[string]any)["configs"].([]any) {
		if value := config.(map[string]any)["value"].(map[string]any); len(value["errors"].([]any)) > 0 {
			wrong[value["name"]] = true
		}
	}
	return wrong
}

// restPeer is a worker with a sink connector of its own.
type restPeer struct{ url, name, class, topic string }

// particular matches the values in which any two workers may differ, and the masked token.
var particular = regexp.MustCompile(`"(worker_id|version|commit|task\.class|splunk\.hec\.token)":"[^"]*"`)

// answer returns the status code, the Location and the body.
func (p restPeer) answer(t *testing.T, step restStep) []any {
	config := fmt.Sprintf(`"connector.class": %q, "topics": %q, "splunk.hec.uri": "https://127.0.0.1:1", "splunk.hec.token": "s3cret-token"`, p.class, p.topic)
	fill := strings.NewReplacer("NAME", p.name, "CLASS", p.class, "CONFIG", config).Replace
	reply := connectCall(t, p.url, fill(step.request), cmp.Or(step.contentType, "application/json"), fill(step.body))
	generalise := strings.NewReplacer(p.name, "NAME", p.class, "CLASS").Replace
	var body any
	if reply.body != "" {
		harness.Must(t, json.Unmarshal([]byte(particular.ReplaceAllString(generalise(reply.body), `"$1":"…"`)), &body))
	}
	if step.view != nil {
		body = step.view(body)
	}
	return []any{reply.code, generalise(reply.location), body}
}

// Kafka's file sink stands in for Splunk's on the real worker, and ignores its properties.
func TestConnectAnswersAsKafkaConnectDoes(t *testing.T) {
	t.Parallel()
	topic := harness.SharedKafka(t).Topic(t, 2)
	real := restPeer{harness.SharedConnect(t).URL, harness.Unique("real"), "org.apache.kafka.connect.file.FileStreamSinkConnector", topic}
	ours := restPeer{"http://" + startConnectWorker(t, harness.Unique("cluster")).address, harness.Unique("ours"), connectSplunkClass, topic}
	for _, step := range restSteps {
		got, want := ours.answer(t, step), real.answer(t, step)
		// Both act on a change after they have answered it. Kafka Connect also refuses
		// changes for a moment while it does.
		for deadline := time.Now().Add(pipetest.Patience / 6); !diff.Equal(want, got) && time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
			if strings.HasPrefix(step.request, "GET ") {
				got = ours.answer(t, step)
			} else if !strings.Contains(strings.ToLower(fmt.Sprint(want)), "rebalance") && !strings.Contains(fmt.Sprint(want), "momentarily") {
				break
			}
			want = real.answer(t, step)
		}
		if step.crashes {
			got, want = []any{got[0], want[0]}, []any{http.StatusBadRequest, http.StatusInternalServerError}
		}
		if difference := diff.Diff(want, got); difference != "" {
			t.Errorf("%s %s (-Kafka Connect +dataflow):\n%s", step.request, step.body, difference)
		}
	}
}
