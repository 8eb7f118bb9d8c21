//go:build services

package postgres

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	bt "github.com/tideway/tideway/connectors/internal/brokertest"
	"github.com/tideway/tideway/internal/testserver"
	"github.com/tideway/tideway/stream"
	"github.com/tideway/tideway/stream/driver"
	"github.com/tideway/tideway/stream/streamtest"
)

type database struct {
	*testserver.Broker
	url  string
	pool *pgxpool.Pool
}

func start(t testing.TB) database {
	t.Helper()
	db := database{Broker: testserver.Postgres(t)}
	db.url = fmt.Sprintf("postgres://%s:%s@%s/postgres?sslmode=disable", testserver.User, testserver.Password, db.Address)
	var err error
	db.pool, err = pgxpool.New(t.Context(), db.url)
	bt.Must(t, err)
	t.Cleanup(db.pool.Close)
	bt.Eventually(t, func() error { return db.pool.Ping(t.Context()) })
	return db
}

func (db database) table(t testing.TB, columns string, key ...string) Config {
	t.Helper()
	cfg := Config{URL: db.url, Table: bt.Name(), Key: key}
	_, err := db.pool.Exec(t.Context(), "CREATE TABLE "+cfg.Table+" ("+columns+")")
	bt.Must(t, err)
	return cfg
}

func query[T any](t testing.TB, db database, sql string) (all []T) {
	t.Helper()
	bt.Eventually(t, func() error {
		rows, err := db.pool.Query(t.Context(), sql)
		if err == nil {
			all, err = pgx.CollectRows(rows, pgx.RowTo[T])
		}
		return err
	})
	return all
}

type pair struct {
	K string
	N int
}

func TestPostgreSQL(t *testing.T) {
	db := start(t)
	for name, test := range map[string]func(*testing.T, database){
		"inserts conform": insertsConform,
		"a key's last record wins, and an old parcel does not": lastRecordWins,
		"every kind of field arrives":                          fieldsArrive,
		"refused rows are dead letters, at every delivery":     refusalsRepeat,
		"a key too long for its index is a dead letter":        longKeysAreRefused,
		"slips stop a job's start":                             slipsAreFatal,
		"TLS is verified":                                      tlsIsVerified,
		"output waits for a server that is down":               outputWaits,
	} {
		t.Run(name, func(t *testing.T) { test(t, db) })
	}
}

func insertsConform(t *testing.T, db database) {
	cfg := db.table(t, "arrival serial, k text, n int")
	streamtest.CheckSink(t, streamtest.SinkTrial[pair]{
		Sink:   func() stream.Sink[pair] { return Sink[pair](cfg) },
		Record: func(n int, key string) pair { return pair{key, n} },
		Read: func(context.Context) ([]int, error) {
			return query[int](t, db, "SELECT n FROM "+cfg.Table+" ORDER BY arrival"), nil
		},
	})
}

func lastRecordWins(t *testing.T, db database) {
	cfg := db.table(t, "k text PRIMARY KEY, n int CHECK (n > 0)", "k")
	sink := bt.Closing(t, Sink[pair](cfg))
	old := bt.Send(t, sink, pair{"a", 3}, pair{"b", 1}, pair{"a", 2})
	bt.Says(t, bt.Send(t, sink, pair{"b", 5}, pair{"c", 6}, pair{"b", 4}, pair{"b", -1}).Rejected[3], "check constraint")
	bt.Must(t, sink.Deliver(t.Context(), old.Parcel))
	bt.Equal(t, query[string](t, db, "SELECT k || n FROM "+cfg.Table+" ORDER BY k"), []string{"a2", "b4", "c6"})
}

func fieldsArrive(t *testing.T, db database) {
	cfg := db.table(t, `created_at timestamptz, user_id numeric, http_status smallint, "Odd ""name""" text, ratio real, "on" boolean,
		took interval, raw bytea, maybe text, valued bigint, address inet, tags jsonb, document json`)
	bt.Send(t, bt.Closing(t, Sink[everything](cfg)), sample)
	bt.Equal(t, query[string](t, db, `SELECT concat_ws('|', created_at AT TIME ZONE 'UTC', user_id, http_status, "Odd ""name""", ratio, "on",
		took, raw, maybe IS NULL, valued, address, tags->>'a', document) FROM `+cfg.Table),
		[]string{"2026-01-02 03:00:00.000005|18446744073709551615|-1|" + sample.Text + "|0.1|t|01:30:00|\\x00ff|t|7|10.0.0.1|\n|[1]"})
}

func refusalsRepeat(t *testing.T, db database) {
	cfg := db.table(t, "k text UNIQUE DEFERRABLE INITIALLY DEFERRED, n smallint")
	records := []pair{{"a", 1}, {"a", 2}, {"nul\x00", 3}, {"bad\xff", 4}, {"b", 5}}
	for i := range 40 {
		records = append(records, pair{strconv.Itoa(i), 1 << 20})
	}
	sink := bt.Closing(t, Sink[pair](cfg))
	p := bt.Send(t, sink, append(records, pair{"c", 6})...)
	clear(p.Rejected)
	bt.Must(t, sink.Deliver(t.Context(), p.Parcel))
	bt.Equal(t, len(p.Rejected), 43)
	bt.Says(t, p.Rejected[1], "duplicate key")
	bt.Says(t, p.Rejected[44], "out of range")
	bt.Equal(t, query[int](t, db, "SELECT n FROM "+cfg.Table+" ORDER BY n"), []int{1, 5, 6})
}

func longKeysAreRefused(t *testing.T, db database) {
	cfg := db.table(t, "k text PRIMARY KEY, n int")
	var long strings.Builder
	for range 1000 {
		long.WriteString(bt.Name()) // It is random, so the server cannot compress it.
	}
	sink := bt.Closing(t, Sink[pair](cfg))
	p := bt.Pack(t, sink, pair{"a", 1}, pair{long.String()[:4000], 2}, pair{long.String(), 3}, pair{"b", 4})
	bt.Must(t, sink.Deliver(t.Context(), p.Parcel))
	bt.Says(t, p.Rejected[1], "index row")
	bt.Says(t, p.Rejected[2], "index row")
	bt.Equal(t, query[int](t, db, "SELECT n FROM "+cfg.Table+" ORDER BY n"), []int{1, 4})
}

func slipsAreFatal(t *testing.T, db database) {
	wrongLogin := db.table(t, "k text, n int")
	wrongLogin.Password = "not-a-real-one"
	for want, cfg := range map[string]Config{
		`"missing" does not exist`: {URL: db.url, Table: "missing"},
		`column "n"`:               db.table(t, "k text"),
		"no unique":                db.table(t, "k text, n int", "k"),
		"password authentication":  wrongLogin,
	} {
		bt.Fatal(t, bt.Closing(t, Sink[pair](cfg)).Prepare(t.Context(), driver.Run{}), want)
	}
}

func tlsIsVerified(t *testing.T, db database) {
	table := db.table(t, "k text").Table
	cfg, err := ParseURL(fmt.Sprintf("postgres://%s:%s@%s/postgres?sslmode=verify-full&sslrootcert=%s&table=public.%s&columns=k",
		testserver.User, testserver.Password, db.Secure, db.CA, table))
	bt.Must(t, err)
	p := bt.Send(t, bt.Closing(t, Sink[string](cfg)), "a")
	bt.Equal(t, query[string](t, db, "SELECT k FROM "+table), []string{"a"})
	cfg.URL, cfg.TLS = db.url, &tls.Config{MinVersion: tls.VersionTLS12}
	bt.Says(t, bt.Closing(t, Sink[string](cfg)).Deliver(t.Context(), p.Parcel), "certificate")
}

func outputWaits(t *testing.T, db database) {
	cfg := db.table(t, "k text, n int")
	sink := bt.Closing(t, Sink[pair](cfg))
	p := bt.Send(t, sink, pair{"a", 1})
	db.Stop(syscall.SIGQUIT)
	bt.Must(t, sink.Prepare(t.Context(), driver.Run{}))
	err := sink.Deliver(t.Context(), p.Parcel)
	bt.Equal(t, err != nil && !driver.IsFatal(err), true)
	db.Restart()
	bt.Eventually(t, func() error { return errors.Join(sink.Deliver(t.Context(), p.Parcel), db.pool.Ping(t.Context())) })
	db.pool.Reset()
	bt.Equal(t, query[int](t, db, "SELECT n FROM "+cfg.Table), []int{1})
}

func BenchmarkPostgreSQL(b *testing.B) {
	db, visits := start(b), bt.Visits(func(v bt.Visit) bt.Visit { return v })
	const columns = "at timestamptz, page text, visitor bigint"
	b.Run("insert", func(b *testing.B) {
		cfg := db.table(b, columns)
		bt.Race(b, func() {
			_, err := db.pool.CopyFrom(b.Context(), pgx.Identifier{cfg.Table}, []string{"at", "page", "visitor"},
				pgx.CopyFromSlice(len(visits), func(i int) ([]any, error) { return []any{visits[i].At, visits[i].Page, visits[i].Visitor}, nil }))
			bt.Must(b, err)
		}, bt.Writing(b, Sink[bt.Visit](cfg), visits))
	})
	b.Run("upsert", func(b *testing.B) {
		cfg := db.table(b, columns+" PRIMARY KEY", "visitor")
		bt.Race(b, func() {
			var batch pgx.Batch
			for _, v := range visits {
				batch.Queue("INSERT INTO "+cfg.Table+" VALUES ($1, $2, $3) ON CONFLICT (visitor) DO UPDATE SET at = excluded.at, page = excluded.page", v.At, v.Page, v.Visitor)
			}
			bt.Must(b, db.pool.SendBatch(b.Context(), &batch).Close())
		}, bt.Writing(b, Sink[bt.Visit](cfg), visits))
	})
}
