package kafka

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/nodes/format"
)

// Source reads topics as a member of a consumer group. It commits an offset only
// once every record before it is finished.
type Source struct {
	Connection
	// Topics lists the topics to read.
	Topics []string `yaml:"topics"`
	// TopicsRegex reads every topic whose whole name matches, including new ones.
	TopicsRegex string `yaml:"topics_regex"`
	// Group is the consumer group. Copies of a pipeline with one group share its partitions.
	Group string `yaml:"group" required:"true"`
	// Start is where to begin in a partition for which the group has no offset:
	// `earliest`, `latest` or an RFC 3339 time.
	Start Start `yaml:"start"`
	// Isolation says whether to read the records of open and aborted transactions.
	Isolation string `yaml:"isolation" enum:"read_committed,read_uncommitted"`
	// Rebalance is how the group moves partitions. With `cooperative`, those that
	// stay are not interrupted. `eager` lets older clients join the group later.
	Rebalance string `yaml:"rebalance" enum:"cooperative,eager"`
	// InstanceID makes this a static member, which keeps its partitions over a
	// restart shorter than `session_timeout`. Each copy needs its own.
	InstanceID string `yaml:"instance_id"`
	// SessionTimeout is how long the group waits for a member that has gone silent.
	SessionTimeout time.Duration `yaml:"session_timeout" min:"100ms"`
	// RefreshInterval is how often to look for new topics and partitions.
	RefreshInterval time.Duration `yaml:"refresh_interval" min:"10ms"`
	format.KeyedInput
}

// SetDefaults implements dsl.Defaulter.
func (s *Source) SetDefaults() {
	s.Start, s.Isolation, s.Rebalance = "earliest", "read_committed", "cooperative"
	s.SessionTimeout, s.RefreshInterval = 10*time.Second, 5*time.Second
}

// Start is `earliest`, `latest` or an RFC 3339 time.
type Start string

// UnmarshalText reads a start.
func (s *Start) UnmarshalText(text []byte) error {
	if _, ok := Start(text).timestamp(); !ok {
		return fmt.Errorf("`%s` is not a place to start: write earliest, latest or a time like 2026-01-31T00:00:00Z", text)
	}
	*s = Start(text)
	return nil
}

func (s Start) timestamp() (millis int64, ok bool) {
	switch strings.ToLower(string(s)) {
	case "earliest":
		return earliest, true
	case "latest":
		return latest, true
	}
	at, err := time.Parse(time.RFC3339, string(s))
	return max(at.UnixMilli(), 0), err == nil
}

// Compile implements the node.
func (s *Source) Compile(c *spec.Context) spec.Source {
	compiled := &source{Source: s, connector: s.Connector(c), pattern: s.compileTopics(c)}
	if s.InstanceID != "" {
		if checkTopicName(s.InstanceID) != nil {
			c.Errorf(&s.InstanceID, "`instance_id` takes up to 249 letters, digits, dots, dashes and underscores")
		}
		c.Claim(&s.InstanceID, fmt.Sprintf("instance %s of Kafka group %s at %s", s.InstanceID, s.Group, strings.Join(compiled.connector.seeds, ",")))
	}
	return spec.Source{
		Decoder: s.Decoder(c),
		Probe:   compiled.probe,
		Open: func(env *engine.Env) (engine.Source, error) {
			return &consumer{source: compiled, env: env, cluster: newCluster(compiled.connector)}, nil
		},
	}
}

func (s *Source) compileTopics(c *spec.Context) *regexp.Regexp {
	for i, topic := range s.Topics {
		if err := checkTopicName(topic); err != nil {
			c.Errorf(&s.Topics[i], "%v", err).Hint("give several topics as a list, and a pattern as `topics_regex`")
		}
	}
	switch {
	case c.IsSet(&s.Topics) && c.IsSet(&s.TopicsRegex):
		c.Errorf(&s.TopicsRegex, "give `topics` or `topics_regex`, not both")
	case s.TopicsRegex != "":
		pattern, err := regexp.Compile(s.TopicsRegex)
		if err == nil {
			pattern.Longest()
			return pattern
		}
		c.Errorf(&s.TopicsRegex, "`topics_regex`: %v", err)
	case len(s.Topics) == 0 && c.IsKnown(&s.Topics) && c.IsKnown(&s.TopicsRegex):
		c.Errorf(&s.Topics, "a `kafka` source needs `topics` or `topics_regex`")
	}
	return nil
}

// source is a compiled Source.
type source struct {
	*Source
	connector *Connector
	pattern   *regexp.Regexp
}

func (s *source) isolation() int8 {
	if s.Isolation == "read_committed" {
		return 1
	}
	return 0
}

func (s *source) probe(ctx context.Context, _ *engine.Env) error {
	cluster := newCluster(s.connector)
	defer cluster.close()
	topics, err := s.findTopics(ctx, cluster)
	if err == nil {
		_, err = s.committedOffsets(ctx, topics)
	}
	return err
}

// consumer is an opened Source.
type consumer struct {
	*source
	env     *engine.Env
	cluster *cluster
	faults  *faults
	reader  *reader
	// subscription is the topics to read.
	subscription *subscription
}

func (c *consumer) Run(ctx context.Context, out engine.Outlet) error {
	ctx, stop := context.WithCancel(ctx)
	c.faults = &faults{health: c.env.Health, present: map[any]error{}}
	defer c.env.Health.Forget()
	c.subscription, c.reader = newSubscription(), newReader(ctx, c, out)
	c.reader.tasks.Go(func() { c.watchTopics(ctx) })
	defer c.reader.tasks.Wait()
	defer stop()
	if c.env.DryRun {
		c.readAlone(ctx)
		return nil
	}
	return c.readInGroup(ctx)
}

func (c *consumer) Close() error {
	c.cluster.close()
	return nil
}
