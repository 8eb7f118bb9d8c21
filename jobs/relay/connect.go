package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/tideway/tideway/connectors/file"
	"github.com/tideway/tideway/connectors/format"
	"github.com/tideway/tideway/connectors/generate"
	"github.com/tideway/tideway/connectors/stdio"
	"github.com/tideway/tideway/connectors/webhook"
	"github.com/tideway/tideway/connectors/websocket"
	"github.com/tideway/tideway/stream"
)

var errScheme = errors.New("the URL's scheme is none that --help lists for it")

func read[T any](job *stream.Job, cfg *config, f format.Format[T]) (records stream.Stream[T], err error) {
	if b := brokers(f)[cfg.from.kind()]; b != nil {
		return b.Read(job, cfg)
	}
	client, err := cfg.from.client()
	if err != nil {
		return records, err
	}
	server := webhook.Server{URL: client.URL, Token: client.Token, TLS: client.TLS, Public: cfg.public, Origins: cfg.origins}
	var source stream.Source[T]
	switch url := cfg.from.url; cfg.from.kind() {
	case "pipe":
		source = stdio.Source(f)
	case "file":
		files := file.Source(url, f).Whole() // which keeps each file's order
		if source = files; cfg.follow {
			source = files.Follow()
		} else if cfg.tail {
			source = files.Tail()
		}
	case "generate":
		source, err = generated(url, f)
	case "http":
		source = webhook.Source(server, f)
	case "ws":
		if source = websocket.Source(websocket.Feed{Client: client, Hello: cfg.hello}, f); cfg.listen {
			source = websocket.Listen(server, f)
		}
	default:
		err = errScheme
	}
	return from(job, cfg, source), err
}

func from[T any](job *stream.Job, cfg *config, source stream.Source[T]) stream.Stream[T] {
	return stream.Read(job, "from", stream.Throttle(source, cfg.rate))
}

// generated gives {"n":0}, {"n":1} and so on.
func generated[T any](url string, f format.Format[T]) (_ stream.Source[T], err error) {
	count := int64(generate.Forever)
	if url != "generate://" {
		if count, err = strconv.ParseInt(strings.TrimPrefix(url, "generate://?count="), 10, 64); err != nil {
			return nil, errors.New("write generate://?count=1000, or generate:// for no end")
		}
	}
	return generate.Source(count, func(i int64, v *T) {
		_ = f.Decode(fmt.Appendf(nil, `{"n":%d}`, i), v) // It is JSON, text and bytes alike.
	}).In(1), nil
}

func write[T any](records stream.Stream[T], cfg *config, f format.Format[T]) error {
	if b := brokers(f)[cfg.to.kind()]; b != nil {
		return b.Write(records, cfg.to.url)
	}
	client, err := cfg.to.client()
	if err != nil {
		return err
	}
	var sink stream.Sink[T]
	switch url := cfg.to.url; cfg.to.kind() {
	case "pipe":
		sink = stdio.Sink(f)
	case "file":
		sink = file.Sink(url, f)
	case "http":
		sink = webhook.Sink(client, f, cfg.delivery)
	case "ws":
		sink = websocket.Sink(websocket.Receiver{Client: client}, f, cfg.delivery)
	case "postgres", "postgresql":
		return insert(records, cfg, f)
	default:
		err = errScheme
	}
	stream.Write(records, "to", sink)
	return err
}
