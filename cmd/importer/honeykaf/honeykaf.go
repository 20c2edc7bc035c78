// Package honeykaf turns honeykaf's flags or INI file into a pipeline.
package honeykaf

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/dataflow/dataflow/cmd/importer"
)

// Import returns the pipeline for honeykaf's arguments, among which may be a file and --start.
func Import(args []string) ([]byte, error) {
	o, err := readOptions(args)
	if err != nil {
		return nil, err
	}
	p := importer.NewPipeline("")
	p.About("Imported from honeykaf. A message's `meta` chooses its key, dataset and sampling, and what follows each ?? is the fallback.")
	o.addSource(p)
	o.addEdits(p)
	o.addSampler(p)
	o.addSink(p)
	o.explainTheRest(p)
	return p.Render()
}

func (o *options) addSource(p *importer.Pipeline) {
	source := p.Source("messages", "kafka")
	source.Set("brokers", importer.ListOf[importer.Fixed](o.Kafka.Server+":"+o.Kafka.Port)).From("--kafka.server, --kafka.port")
	source.Set("topics", importer.ListOf[importer.Fixed](o.Kafka.Topic)).From("--kafka.topic")
	source.Set("group", importer.Fixed("honeykaf-"+o.Kafka.Topic)).
		Note(fmt.Sprintf("The group reads every partition, not only %d: stop all the topic's copies of honeykaf.", o.Kafka.Partition))
	p.Cutover(source, "honeykaf", o.Start)
	source.Set("secrets", importer.ListOf[importer.Raw]("meta.writekey"))
}

func (o *options) addSampler(p *importer.Pipeline) {
	if o.GoalSampleRate < 0 {
		p.Refuse("--goal_samplerate", "it cannot be negative")
	}
	if o.GoalSampleRate == 0 {
		p.About("VOLUME: no --goal_samplerate was given. honeykaf then kept about 1 in 10 of the messages with no goal of their own, " +
			"though its README promised all. This keeps all. For the old volume, import with --goal_samplerate 10.")
	}
	// The defaults of honeykaf's sampling library, which stand in for a zero.
	const window, minimum = 30, 50
	sampler := p.Transform("sampled", "sample", "edited")
	sampler.Set("strategy", importer.Fixed("dynamic"))
	sampler.Set("rate", importer.Template(fmt.Sprint("count_or_nil(meta.goal_samplerate) ?? ", max(o.GoalSampleRate, 1))))
	sampler.Set("key", importer.Raw("values_at(data, list_or_nil(meta.dynsample_keys) ?? "+listOf(o.DynSample)+")")).From("--dynsampling")
	sampler.Set("group_by", importer.ListOf[importer.Raw]("meta.writekey", "meta.dataset", "meta.dynsample_keys"))
	sampler.Set("window", importer.Duration(time.Duration(cmp.Or(o.DynWindowSec, window))*time.Second)).From("--dynsample_window")
	sampler.Set("min_per_second", importer.Int(cmp.Or(o.MinSampleRate, minimum))).From("--dynsample_minimum")
}

func (o *options) addSink(p *importer.Pipeline) {
	if o.Required.Dataset == "" {
		p.Refuse("--dataset", "it is missing, and honeykaf does not start without it")
	}
	usual, key := defaults(), p.Variable("HONEYCOMB_API_KEY", "honeykaf's --writekey")
	sink := p.Sink("honeycomb", "honeycomb", "sampled")
	if o.APIHost != usual.APIHost {
		sink.Set("url", p.URL(o.APIHost, "HONEYCOMB_URL", "--api_host")).From("--api_host")
	}
	sink.Set("api_key", importer.Template("text_or_nil(meta.writekey) ?? secret("+importer.Quote(key)+")"))
	sink.Set("dataset", importer.Template("text_or_nil(meta.dataset) ?? "+importer.Quote(o.Required.Dataset))).From("--dataset")
	sink.Set("data", importer.Template("data"))
	sink.Set("omit_nulls", importer.Bool(true))

	// Tuning is carried over only where somebody chose it.
	if o.NumSenders != usual.NumSenders {
		sink.Set("concurrency", importer.Int(o.NumSenders)).From("--poolsize")
	}
	if o.BatchSize != usual.BatchSize && o.BatchSize != 0 {
		sink.Child("batch").Set("max_events", importer.Int(o.BatchSize)).From("--send_batch_size")
	}
	if o.BatchFrequencyMs != usual.BatchFrequencyMs && o.BatchFrequencyMs != 0 {
		sink.Child("batch").Set("linger", importer.Duration(time.Duration(o.BatchFrequencyMs)*time.Millisecond)).From("--send_frequency_ms")
	}
}

func (o *options) explainTheRest(p *importer.Pipeline) {
	const unused = "no effect in honeykaf either"
	shapes := len(o.RequestShape) > 0
	for _, flag := range []struct {
		given     bool
		name, why string
	}{
		{o.BackOff, "--backoff", "every passing fault is retried"},
		{o.Debug, "--debug", "use `dataflow tap` and `dataflow rejected`"},
		{o.StatusInterval != defaults().StatusInterval, "--status_interval", "run with --admin, for metrics and `dataflow top`"},
		{o.PrefixRegex != "", "--log_prefix", unused},
		{o.JSON.TimeFieldName != "", "--json.timefield", unused},
		{o.JSON.TimeFieldFormat != "", "--json.format", unused},
		{o.Localtime, "--localtime", unused},
		{o.Timezone != "", "--timezone", unused},
		{!shapes && o.ShapePrefix != "", "--shape_prefix", unused},
		{!shapes && len(o.RequestPattern) > 0, "--request_pattern", unused},
		{(!shapes || o.RequestParseQuery == "all") && len(o.RequestQueryKeys) > 0, "--request_query_keys", unused},
	} {
		if flag.given {
			p.Ignore(flag.name, flag.why)
		}
	}
}

// listOf spells texts as a list in an expression.
func listOf(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = importer.Quote(text)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}
