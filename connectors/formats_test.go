package connectors_test

import (
	"strings"
	"testing"

	"github.com/tideway/tideway/connectors/format/parquet"
	"github.com/tideway/tideway/connectors/kafka"
	"github.com/tideway/tideway/connectors/nats"
	"github.com/tideway/tideway/connectors/redis"
	"github.com/tideway/tideway/connectors/webhook"
	"github.com/tideway/tideway/connectors/websocket"
	"github.com/tideway/tideway/stream/driver"
)

func TestOnlyFilesTakeParquet(t *testing.T) {
	f := parquet.Format[Order]()
	for name, connector := range map[string]any{
		"Kafka source":     kafka.Source(kafka.Config{}, f),
		"Kafka sink":       kafka.Sink(kafka.Config{}, f),
		"JetStream source": nats.Source(nats.Config{Stream: "orders"}, f),
		"NATS source":      nats.Source(nats.Config{}, f),
		"NATS sink":        nats.Sink(nats.Config{Subject: "orders"}, f),
		"Redis source":     redis.Source(redis.Config{}, f),
		"Redis sink":       redis.Sink(redis.Config{}, f),
		"webhook source":   webhook.Source(webhook.Server{URL: "http://:0"}, f),
		"webhook sink":     webhook.Sink(webhook.Client{}, f, driver.SinkConfig{}),
		"WebSocket source": websocket.Listen(websocket.Server{URL: "ws://:0"}, f),
	} {
		if err := connector.(driver.Validator).Validate(); err == nil || !strings.Contains(err.Error(), "cannot carry .parquet") {
			t.Errorf("the %s does not refuse it: %v", name, err)
		}
	}
}
