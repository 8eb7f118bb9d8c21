package redis

import (
	"testing"

	"github.com/tideway/tideway/connectors/format"
	bt "github.com/tideway/tideway/connectors/internal/brokertest"
)

func TestParseURL(t *testing.T) {
	got, err := ParseURL("redis://:pw@host/app:views?db=2&field=json&start=latest&end=latest&maxlen=10")
	bt.Must(t, err)
	bt.Equal(t, got, Config{Address: "host:6379", Password: "pw", Database: 2, Stream: "app:views", Field: "json", StartLatest: true, EndLatest: true, MaxLen: 10})
	for url, want := range map[string]string{"redis:///a": "host:port", "redis://:not-a-real@h": "no Redis stream", "redis://h/a?start=1": "earliest or latest"} {
		_, err := ParseURL(url)
		bt.Says(t, err, want)
	}
}

func TestEntriesThatRedisCannotHoldAreDeadLetters(t *testing.T) {
	_, err := Sink(Config{}, format.Text()).Encode(nil, Message[string]{Fields: map[string]string{"data": ""}})
	bt.Says(t, err, "where its Value goes")
	_, err = Sink(Config{Field: NoField}, format.Text()).Encode(nil, Message[string]{})
	bt.Says(t, err, "takes 1 to 1000")
}
