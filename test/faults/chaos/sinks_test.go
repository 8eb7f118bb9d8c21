//go:build services && linux

package chaos

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tideway/tideway/internal/pause"
	"github.com/tideway/tideway/internal/testserver"
	"github.com/tideway/tideway/test/faults/audit"
)

// A tail returns the rows that a sink has gained since its last call. With an
// error it returns some of them, and leaves the rest for the next.
type tail func(context.Context) ([]audit.Row, error)

// A sink is one of the job's, as its readers see it.
type sink struct {
	name string
	// open returns a tail that starts at the beginning, and lasts as long as ctx.
	open    func(ctx context.Context) tail
	checker *audit.Checker
	// seen counts the rows that have appeared, until stop is called.
	seen atomic.Int64
	stop func()
}

// watch shows the checker each row as it appears, and now and then the whole sink
// again. A sink that cannot be read is tried later: its server may be down.
func (s *sink) watch(ctx context.Context, t testing.TB) {
	const reviewEvery = 30 * time.Second
	next, reviewed := s.open(ctx), time.Now()
	for pause.For(ctx, 200*time.Millisecond) {
		brief, cancel := context.WithTimeout(ctx, 3*time.Second)
		rows, _ := next(brief)
		cancel()
		err := s.checker.Add(rows...)
		if s.seen.Add(int64(len(rows))); err == nil && len(rows) > 0 && time.Since(reviewed) > reviewEvery {
			if all, unread := s.all(ctx); unread == nil {
				err, reviewed = s.checker.Review(slices.Values(all)), time.Now()
			}
		}
		if err != nil {
			t.Errorf("%s: %v", s.name, err)
			return
		}
	}
}

func (s *sink) all(ctx context.Context) ([]audit.Row, error) {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	return s.open(ctx)(ctx)
}

// parse makes a row that the checker refuses of anything that is not one.
func parse(text []byte) (r audit.Row) {
	if json.Unmarshal(text, &r) != nil {
		return audit.Row{Kind: fmt.Sprintf("malformed (%q)", text)}
	}
	return r
}

func fileSink(dir string) *sink {
	return &sink{name: "files", open: func(context.Context) tail {
		read := map[string]bool{}
		return func(context.Context) (rows []audit.Row, err error) {
			names, err := fs.Glob(os.DirFS(dir), "[^._]*")
			for _, name := range slices.DeleteFunc(names, func(name string) bool { return read[name] }) {
				text, err := os.ReadFile(filepath.Join(dir, name))
				if err != nil {
					return rows, err
				}
				for line := range bytes.Lines(text) {
					rows = append(rows, parse(line))
				}
				read[name] = true
			}
			return rows, err
		}
	}}
}

func kafkaSink(t testing.TB, server *testserver.Broker) *sink {
	t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(server.Address))
	must(t, err)
	t.Cleanup(client.Close)
	admin := kadm.NewClient(client)
	eventually(t, "a topic", func() error { _, err := admin.CreateTopic(t.Context(), 1, 1, nil, "rows"); return err })
	return &sink{name: "kafka", open: func(ctx context.Context) tail {
		consumer, broken := kgo.NewClient(kgo.SeedBrokers(server.Address), kgo.ConsumeTopics("rows"), kgo.MetadataMinAge(500*time.Millisecond),
			kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.FetchMaxWait(time.Second))
		if broken == nil {
			context.AfterFunc(ctx, consumer.Close)
		}
		var next int64
		return func(ctx context.Context) (rows []audit.Row, err error) {
			ends, err := admin.ListCommittedOffsets(ctx, "rows")
			end, listed := ends.Lookup("rows", 0)
			if err = errors.Join(broken, err, end.Err); err != nil || !listed {
				return nil, fmt.Errorf("the topic's end is unknown: %w", err)
			}
			for next < end.Offset && ctx.Err() == nil {
				consumer.PollFetches(ctx).EachRecord(func(r *kgo.Record) {
					if next = r.Offset + 1; !r.Attrs.IsControl() {
						rows = append(rows, parse(r.Value))
					}
				})
			}
			return rows, ctx.Err()
		}
	}}
}

func postgresURL(server *testserver.Broker) string {
	return fmt.Sprintf("postgres://%s:%s@%s/postgres?sslmode=disable", testserver.User, testserver.Password, server.Address)
}

// postgresSink has no unique index, which would hide a repeat. Each row notes its
// transaction, so the new ones are those that the last snapshot could not see.
func postgresSink(t testing.TB, server *testserver.Broker) *sink {
	t.Helper()
	pool, err := pgxpool.New(t.Context(), postgresURL(server))
	must(t, err)
	t.Cleanup(pool.Close)
	eventually(t, "a table", func() error {
		_, err := pool.Exec(t.Context(), `CREATE TABLE rows (kind text, key int8, id int8, count int8, sum int8, tx xid8 DEFAULT pg_current_xact_id());
			CREATE INDEX ON rows (tx)`)
		return err
	})
	return &sink{name: "postgres", open: func(context.Context) tail {
		last := "1:1:"
		return func(ctx context.Context) (rows []audit.Row, err error) {
			var r audit.Row
			now := last
			found, _ := pool.Query(ctx, `SELECT kind, key, id, count, sum, (SELECT pg_current_snapshot()::text) FROM rows
				WHERE tx >= pg_snapshot_xmin($1::text::pg_snapshot) AND NOT pg_visible_in_snapshot(tx, $1::text::pg_snapshot)`, last) // Its error is also the rows'.
			if _, err = pgx.ForEachRow(found, []any{&r.Kind, &r.Key, &r.ID, &r.Count, &r.Sum, &now}, func() error { rows = append(rows, r); return nil }); err != nil {
				return nil, err
			}
			last = now
			return rows, nil
		}
	}}
}
