package kafka

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/twmb/franz-go/pkg/kerr"
)

var (
	errNoLeader = errors.New("no broker leads the partition")
	errNoAnswer = errors.New("the broker left the partition out of its reply")

	topicName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)
)

func checkTopicName(name string) error {
	if !topicName.MatchString(name) || name == "." || name == ".." {
		return fmt.Errorf("%.300q is not a topic's name, which has 1 to 249 letters, digits, dots, dashes and underscores", name)
	}
	return nil
}

// partition names one partition of a topic.
type partition struct {
	topic string
	index int32
}

func (p partition) String() string { return fmt.Sprintf("topic %s, partition %d", p.topic, p.index) }

// leader is the broker that serves a partition. Its address is empty if none does.
type leader struct {
	address string
	epoch   int32
}

// topicInfo is what the cluster says of a topic.
type topicInfo struct {
	err      error
	internal bool
	leaders  []leader // by partition
}

func (t topicInfo) leader(index int32) (leader, error) {
	switch {
	case t.err != nil:
		return leader{}, t.err
	case int(index) >= len(t.leaders) || t.leaders[index].address == "":
		return leader{}, errNoLeader
	default:
		return t.leaders[index], nil
	}
}

// explainTopic puts what a broker said of a topic in terms of a setting.
func explainTopic(name, setting string, err error) error {
	switch {
	case isAny(err, kerr.UnknownTopicOrPartition):
		return fmt.Errorf("topic %s does not exist: create it, or correct `%s` (%w)", name, setting, err)
	case isAny(err, kerr.TopicAuthorizationFailed):
		return fmt.Errorf("this client may not use topic %s: check `%s` and the broker's ACLs (%w)", name, setting, err)
	default:
		return fmt.Errorf("topic %s: %w", name, err)
	}
}

func explainPartition(p partition, setting string, err error) error {
	if isAny(err, kerr.UnknownTopicOrPartition, kerr.TopicAuthorizationFailed) {
		return explainTopic(p.topic, setting, err)
	}
	return fmt.Errorf("%s: %w", p, err)
}
