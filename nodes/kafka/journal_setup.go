package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The further requests that a Journal and a Roster make. The floor is Kafka 0.11.
func init() {
	maps.Copy(versions, map[kmsg.Key]struct{ oldest, newest int16 }{
		kmsg.CreateTopics: {2, 4}, kmsg.DescribeConfigs: {0, 2},
		kmsg.FindCoordinator: {0, 2}, kmsg.JoinGroup: {2, 5}, kmsg.SyncGroup: {0, 3}, kmsg.Heartbeat: {0, 3}, kmsg.LeaveGroup: {0, 2},
	})
}

// UnfitError is a reason, which waiting will not mend, why a topic cannot be a journal.
type UnfitError struct{ error }

// journalSettings keep the part that compaction has yet to reach small, since a
// process reads it all when it starts.
var journalSettings = []kmsg.CreateTopicsRequestTopicConfig{
	{Name: "cleanup.policy", Value: new("compact")},
	{Name: "segment.bytes", Value: new("16777216")},
	{Name: "segment.ms", Value: new("3600000")},
}

// ClusterID asks the cluster for its id.
func (c *Connector) ClusterID(ctx context.Context) (*string, error) {
	cluster := newCluster(c)
	defer cluster.close()
	reply, err := askAny[*kmsg.MetadataResponse](ctx, cluster, &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}})
	if err != nil {
		return nil, err
	}
	return reply.ClusterID, nil
}

// Prepare creates the topic, or checks that the one which exists would keep its
// records and their order. replicas is -1 for the broker's default, and 0 for
// three, or as many as there are brokers.
func (j *Journal) Prepare(ctx context.Context, replicas int16) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &j.topic}}
	cluster, err := askAny[*kmsg.MetadataResponse](ctx, j.cluster, request)
	if err != nil {
		return err
	} else if len(cluster.Topics) == 0 {
		return errNoAnswer
	}
	switch topic := cluster.Topics[0]; topic.ErrorCode {
	case kerr.UnknownTopicOrPartition.Code:
		err = j.create(ctx, cluster, replicas)
	case 0:
		err = j.check(ctx, len(topic.Partitions))
	default:
		err = kerr.ErrorForCode(topic.ErrorCode)
	}
	if err != nil {
		return fmt.Errorf("topic %s: %w", j.topic, err)
	}
	return nil
}

func (j *Journal) create(ctx context.Context, cluster *kmsg.MetadataResponse, replicas int16) error {
	if replicas == 0 {
		replicas = int16(min(len(cluster.Brokers), 3))
	}
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics = []kmsg.CreateTopicsRequestTopic{{Topic: j.topic, NumPartitions: 1, ReplicationFactor: replicas, Configs: journalSettings}}
	for _, broker := range cluster.Brokers {
		if broker.NodeID != cluster.ControllerID {
			continue
		}
		reply, err := ask[*kmsg.CreateTopicsResponse](ctx, j.cluster, addressOf(broker.Host, broker.Port), request)
		if err != nil {
			return err
		} else if len(reply.Topics) == 0 {
			return errNoAnswer
		}
		answer := reply.Topics[0]
		if err = kerr.ErrorForCode(answer.ErrorCode); err == nil || answer.ErrorMessage == nil {
			return err
		}
		return fmt.Errorf("cannot create it: %s (%w)", *answer.ErrorMessage, err)
	}
	return errors.New("the cluster has no controller that could create it")
}

func (j *Journal) check(ctx context.Context, partitions int) error {
	if partitions != 1 {
		return UnfitError{fmt.Errorf("it has %d partitions, and must have one", partitions)}
	}
	request := kmsg.NewPtrDescribeConfigsRequest()
	request.Resources = []kmsg.DescribeConfigsRequestResource{
		{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: j.topic, ConfigNames: []string{"cleanup.policy"}},
	}
	reply, err := askAny[*kmsg.DescribeConfigsResponse](ctx, j.cluster, request)
	if err != nil {
		return err
	}
	// A client that may not see the settings is sent none, and trusts whoever made the topic.
	for _, resource := range reply.Resources {
		for _, setting := range resource.Configs {
			if setting.Name == "cleanup.policy" && setting.Value != nil && *setting.Value != "compact" {
				return UnfitError{fmt.Errorf("its cleanup.policy is %s, which loses old records: make it compact", *setting.Value)}
			}
		}
	}
	return nil
}

func addressOf(host string, port int32) string {
	return net.JoinHostPort(host, strconv.Itoa(int(port)))
}
