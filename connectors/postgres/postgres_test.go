package postgres

import (
	"database/sql"
	"encoding/json"
	"net/netip"
	"testing"
	"time"

	bt "github.com/tideway/tideway/connectors/internal/brokertest"
)

type stamped struct{ CreatedAt time.Time }

type everything struct {
	stamped
	UserID     uint64
	HTTPStatus int16
	Text       string  `db:"Odd \"name\"" json:"other"`
	Share      float32 `json:"ratio,omitempty"`
	On         bool
	Took       time.Duration
	Raw        []byte
	Maybe      *string
	Valued     sql.NullInt64
	Address    netip.Addr
	Tags       map[string]string
	Document   json.RawMessage
	Skipped    int `db:"-"`
}

var sample = everything{
	stamped{time.Date(2026, 1, 2, 4, 0, 0, 5000, time.FixedZone("", 3600))}, 1<<64 - 1, -1, "a\tb\n\\.\n\\N'); --", 0.1, true, 90 * time.Minute,
	[]byte{0, 255}, nil, sql.NullInt64{Int64: 7, Valid: true}, netip.MustParseAddr("10.0.0.1"), map[string]string{"a": "\n"}, json.RawMessage(`[1]`), 1,
}

func TestFieldsBecomeColumns(t *testing.T) {
	sink := Sink[everything](Config{URL: "postgres://host", Table: "t"})
	bt.Must(t, sink.Validate())
	bt.Equal(t, sink.Shape(), `rows of created_at, user_id, http_status, Odd "name", ratio, on, took, raw, maybe, valued, address, tags, document`)
	line, err := sink.Encode(nil, sample)
	bt.Must(t, err)
	bt.Equal(t, string(line), "2026-01-02 03:00:00.000005+00\t18446744073709551615\t-1\t"+`a\tb\n\\.\n\\N'); --`+"\t0.1\ttrue\t5400000000 microseconds\t"+
		`\\x00ff`+"\t\\N\t7\t10.0.0.1\t"+`{"a":"\\n"}`+"\t[1]")
	_, err = Sink[everything](Config{Key: []string{"maybe"}}).Encode(nil, sample)
	bt.Says(t, err, "column maybe", "cannot be null")
}

func TestMistakesAreFoundWhenTheJobIsBuilt(t *testing.T) {
	const url = "postgres://host"
	bt.Says(t, Sink[string](Config{URL: url, Table: "t"}).Validate(), "has 1 fields, but Columns names 0")
	bt.Says(t, Sink[struct{}](Config{URL: url, Table: "t"}).Validate(), "no exported field")
	bt.Says(t, Sink[struct{ A, B int }](Config{URL: url, Table: "t", Columns: []string{"a", "a"}}).Validate(), "a name of their own")
	bt.Says(t, Sink[stamped](Config{URL: url, Table: "t", Key: []string{"id"}}).Validate(), `"id" is not among`)
	bt.Says(t, Sink[stamped](Config{URL: url, Table: "a.b.c"}).Validate(), "schema.name")
	bt.Says(t, Sink[stamped](Config{URL: "password=not-a-real", Table: "t"}).Validate(), "postgres://")
	_, err := (&Config{URL: "postgres://me:not-a-real@host?sslmode=maybe&sslpassword=not-a-real"}).connect()
	bt.Fatal(t, err, "sslmode")
}

func TestParseURL(t *testing.T) {
	got, err := ParseURL("postgres://me:pw@host/db?table=s.t&key=a,b&columns=a,b,c&sslmode=verify-full")
	bt.Must(t, err)
	bt.Equal(t, got, Config{URL: "postgres://me:pw@host/db?sslmode=verify-full", Password: "pw", Table: "s.t", Key: []string{"a", "b"}, Columns: []string{"a", "b", "c"}})
}
