// Relay copies records from any source to any sink.
//
//	relay --from logs/ --to ws://localhost:9000
//	relay --from ws://:9000 --listen --to copy/
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"

	"github.com/tideway/tideway/connectors/format"
	"github.com/tideway/tideway/stream"
)

type config struct {
	from, to       end
	format         string
	listen, public bool
	follow, tail   bool
	hello, origins []string
	rate           float64
	delivery       stream.SinkConfig
}

func main() {
	cfg := config{format: "json"}
	cfg.from.flags("from", "generate://?count=N")
	cfg.to.flags("to", "postgres://")
	flag.StringVar(&cfg.format, "format", cfg.format, "what a record is: a `json` value, a line of text, or the bytes of a message or file")
	flag.BoolVar(&cfg.listen, "listen", false, "listen at a ws:// source, rather than connect to it; an http:// source always listens")
	flag.BoolVar(&cfg.public, "public", false, "listen beyond loopback although anyone may send")
	flag.Func("origin", "`origin` of web pages that may send to a source that listens; may be repeated", appender(&cfg.origins))
	flag.Func("hello", "`message` to send to a ws:// source on connecting; may be repeated", appender(&cfg.hello))
	flag.BoolVar(&cfg.follow, "follow", false, "go on reading the files that appear")
	flag.BoolVar(&cfg.tail, "tail", false, "go on reading logs as they grow")
	flag.Float64Var(&cfg.rate, "rate", 0, "read at most so many `records` a second")
	flag.Float64Var(&cfg.delivery.PerSecond, "to-rate", 0, "send an http:// or ws:// sink at most so many `records` a second")
	flag.IntVar(&cfg.delivery.Batch, "to-batch", 0, "send an http:// sink up to so many `records` in one request")
	stream.Main("relay", func(job *stream.Job) {
		if err := cfg.build(job); err != nil {
			fmt.Fprintln(os.Stderr, "relay:", err)
			os.Exit(1)
		}
	})
}

func appender(to *[]string) func(string) error {
	return func(s string) error { *to = append(*to, s); return nil }
}

func (cfg *config) build(job *stream.Job) error {
	if err := cfg.check(); err != nil {
		return err
	}
	switch cfg.format {
	case "json":
		return relay(job, cfg, format.JSON[json.RawMessage]())
	case "text":
		return relay(job, cfg, format.Text())
	case "bytes":
		return relay(job, cfg, format.Bytes())
	}
	return fmt.Errorf("--format is %q, and must be json, text or bytes", cfg.format)
}

// check refuses the flags that would do nothing.
func (cfg *config) check() (err error) {
	if cfg.from.url == "" || cfg.to.url == "" {
		return errors.New("give --from and --to, each a path, a URL or - for a pipe; --help has more")
	}
	from, to := cfg.from.kind(), cfg.to.kind()
	listens := from == "http" || from == "ws" && cfg.listen
	need := func(given, fits bool, flags, what string) {
		if given && !fits {
			err = errors.Join(err, fmt.Errorf("%s: only for %s", flags, what))
		}
	}
	need(cfg.listen || cfg.public || cfg.origins != nil, listens, "--listen, --public and --origin", "an http:// source, or a ws:// one with --listen")
	need(cfg.hello != nil, from == "ws" && !listens, "--hello", "a ws:// source without --listen")
	need(cfg.follow || cfg.tail, from == "file" && cfg.follow != cfg.tail, "--follow and --tail", "files, and not both")
	need(cfg.delivery != stream.SinkConfig{}, to == "http" || to == "ws", "--to-rate and --to-batch", "an http:// or ws:// sink; a broker's URL takes ?rate=")
	need(cfg.from.secured(), from == "http" || from == "ws", "--from-token-file, -ca, -cert and -key", "http:// and ws://; a broker takes them in its URL")
	need(cfg.to.secured(), to == "http" || to == "ws", "--to-token-file, -ca, -cert and -key", "http:// and ws://; a broker takes them in its URL")
	return err
}

func relay[T any](job *stream.Job, cfg *config, f format.Format[T]) error {
	if b := brokers(f)[cfg.from.kind()]; b != nil && cfg.to.kind() == cfg.from.kind() {
		return b.Mirror(job, cfg)
	}
	records, err := read(job, cfg, f)
	if err != nil {
		return fmt.Errorf("--from: %w", err)
	} else if err := write(records, cfg, f); err != nil {
		return fmt.Errorf("--to: %w", err)
	}
	return nil
}
