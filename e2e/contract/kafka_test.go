package contract_test

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dataflow/dataflow/e2e/contract"
	"github.com/dataflow/dataflow/e2e/pipetest"
)

const topic = "to-" + contract.Place

// advertised makes a broker tell its clients the address of its link.
type advertised struct {
	net.Listener
	link *contract.Link
}

func (a advertised) Addr() net.Addr {
	return net.TCPAddrFromAddrPort(netip.MustParseAddrPort(a.link.Address))
}

// startBroker makes no topic but its own, so an event that names another is rejected.
func startBroker(t *testing.T) (cluster *kfake.Cluster, link *contract.Link) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, topic), kfake.GroupMinSessionTimeout(time.Millisecond),
		kfake.ListenFn(func(network, address string) (net.Listener, error) {
			listener, err := net.Listen(network, address)
			must(t, err)
			link = contract.NewLink(t, listener.Addr().String())
			return advertised{listener, link}, nil
		}))
	must(t, err)
	t.Cleanup(cluster.Close)
	return cluster, link
}

func kafkaDestination(t *testing.T, _ *pipetest.Rig) contract.Destination {
	cluster, link := startBroker(t)
	settings := fmt.Sprintf(`brokers: '%s', topic: "to-{{ place }}", key: "{{ text }}", headers: {text: "{{ text }}"}`, link.Address)
	return contract.Behind(link, settings, func() (records []contract.Record) {
		client, err := kgo.NewClient(kgo.SeedBrokers(link.Address), kgo.ConsumeTopics(topic))
		must(t, err)
		defer client.Close()
		ctx, cancel := context.WithTimeout(t.Context(), pipetest.Patience)
		defer cancel()
		for int64(len(records)) < cluster.PartitionInfo(topic, 0).HighWatermark {
			fetches := client.PollFetches(ctx)
			must(t, fetches.Err())
			for _, r := range fetches.Records() {
				records = append(records, fromJSON(r.Value, []string{string(r.Key), string(r.Headers[0].Value)}, contract.Place))
			}
		}
		return records
	})
}

func kafkaFeed(t *testing.T, _ *pipetest.Rig) contract.Feed {
	_, link := startBroker(t)
	client, err := kgo.NewClient(kgo.SeedBrokers(link.Address), kgo.DefaultProduceTopic(topic), kgo.ProducerLinger(0))
	must(t, err)
	t.Cleanup(client.Close)
	return jsonFeed(fmt.Sprintf("brokers: '%s', topics: %s, group: g", link.Address, topic), func(values ...string) {
		var records []*kgo.Record
		for _, value := range values {
			records = append(records, kgo.StringRecord(value))
		}
		must(t, client.ProduceSync(t.Context(), records...).FirstErr())
	})
}
