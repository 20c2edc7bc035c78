// Command floor is the yardstick of the benchmarks: the least that a sarama
// consumer group can do to move records to an HTTP server. It parses nothing and
// tracks no acknowledgements, so it is not a correct program.
package main

import (
	"bytes"
	"context"
	"io"
	"log"
	"net/http"
	"os"

	"github.com/IBM/sarama"
	gometrics "github.com/rcrowley/go-metrics"
)

const (
	bodyBytes = 500_000
	senders   = 2
)

type forwarder struct {
	prefix, suffix string
	full, free     chan []byte
}

func main() {
	gometrics.UseNilMetrics = true
	config := sarama.NewConfig()
	config.Version = sarama.V3_6_0_0
	config.ChannelBufferSize = 2048
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	group, err := sarama.NewConsumerGroup([]string{os.Getenv("KAFKA_BROKERS")}, os.Getenv("GROUP"), config)
	if err != nil {
		log.Fatal(err)
	}
	f := &forwarder{prefix: `{"index":"main","event":`, suffix: "}", full: make(chan []byte), free: make(chan []byte, 256)}
	url := os.Getenv("URL") + "/services/collector/event"
	if len(os.Args) > 1 && os.Args[1] == "lines" {
		f.prefix, f.suffix, url = "", "\n", os.Getenv("URL")+"/write?db=bench"
	}
	for range senders {
		go f.send(url)
	}
	for {
		if err := group.Consume(context.Background(), []string{os.Getenv("TOPIC")}, f); err != nil {
			log.Fatal(err)
		}
	}
}

func (f *forwarder) send(url string) {
	for body := range f.full {
		reply, err := http.Post(url, "application/json", bytes.NewReader(body))
		if err != nil {
			log.Fatal(err)
		}
		_, _ = io.Copy(io.Discard, reply.Body)
		reply.Body.Close()
		f.free <- body[:0]
	}
}

func (*forwarder) Setup(sarama.ConsumerGroupSession) error { return nil }

func (*forwarder) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (f *forwarder) ConsumeClaim(_ sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	var body []byte
	debug := []byte(`"level":"DEBUG"`)
	for message := range claim.Messages() {
		if f.prefix == "" || !bytes.Contains(message.Value, debug) {
			body = append(append(append(body, f.prefix...), message.Value...), f.suffix...)
		}
		if len(body) >= bodyBytes || len(body) > 0 && message.Offset+1 == claim.HighWaterMarkOffset() {
			f.full <- body
			select {
			case body = <-f.free:
			default:
				body = make([]byte, 0, bodyBytes+bodyBytes/10)
			}
		}
	}
	return nil
}
