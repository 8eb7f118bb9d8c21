package nats

import (
	"testing"

	"github.com/tideway/tideway/connectors/format"
	bt "github.com/tideway/tideway/connectors/internal/brokertest"
)

func TestParseURL(t *testing.T) {
	got, err := ParseURL("nats://token@a:1,b:2/views.*.>?stream=VIEWS&end=latest")
	bt.Must(t, err)
	bt.Equal(t, got, Config{Servers: []string{"a:1", "b:2"}, Token: "token", Subject: "views.*.>", Stream: "VIEWS", EndLatest: true})
	for url, want := range map[string]string{
		"nats:///a": "host:port", "nats://not-a-real@h": "no NATS subject", "nats://h/a.>.b": "only at the end", "nats://h/a..b": "words with dots",
		"nats://h/a?stream=a.b": "cannot hold", "nats://h/a?stream=s&queue=q": "for core NATS", "nats://h/a?end=latest": "name a stream",
	} {
		_, err := ParseURL(url)
		bt.Says(t, err, want)
	}
}

func TestAMessageStaysWithinTheSinksSubjects(t *testing.T) {
	sink := Sink(Config{Subject: "a.*.>"}, format.Text())
	for subject, fits := range map[string]bool{
		"a.b.c": true, "a.b.c.d": true, "a.b": false, "b.b.c": false, "a.*.c": false, "a.b.>": false, "a..c": false, "a.b.c.": false, "a.b.c 0\r\nPUB x": false, "": false,
	} {
		if _, err := sink.Encode(nil, Message[string]{Subject: subject}); (err == nil) != fits {
			t.Errorf("%q: %v", subject, err)
		}
	}
	for name, value := range map[string]string{"a:b": "", "": "", "a": "b\r\nNats-Rollup: all"} {
		_, err := sink.Encode(nil, Message[string]{Subject: "a.b.c", Headers: map[string][]string{name: {value}}})
		bt.Says(t, err, "its header")
	}
}
