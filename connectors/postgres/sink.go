package postgres

import (
	"context"
	"errors"
	"reflect"
	"strings"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/tideway/tideway/connectors/internal/broker"
	"github.com/tideway/tideway/stream/driver"
)

// chunkSize is about the most that one transaction holds.
const chunkSize = 4 << 20

// An Output is a sink that writes to a table. Make one with [Sink].
type Output[T any] struct{ *table }

// Sink writes each record as a row of a table that exists, exactly once. A row that
// the table refuses, for its values or by a constraint, is a dead letter.
//
// A field's column is named by its db tag, else its json tag, else its name in
// snake_case; "-" leaves it out. Nil is NULL. A driver.Valuer or a TextMarshaler
// writes itself, and any other struct, slice or map is JSON.
func Sink[T any](cfg Config) Output[T] {
	t := &table{cfg: cfg}
	if t.row, t.err = rowOf(reflect.TypeFor[T](), &cfg); t.err == nil {
		t.sql = statementsFor(&cfg, t.row)
	}
	return Output[T]{t}
}

// Encode appends v as a line for COPY.
func (out Output[T]) Encode(dst []byte, v T) ([]byte, error) {
	return out.row.append(dst, reflect.ValueOf(&v).Elem())
}

// A table is the part of a sink that does not depend on its record type.
type table struct {
	cfg   Config
	row   row
	sql   statements
	err   error
	link  broker.Link[pgxpool.Pool]
	ready atomic.Bool
}

// Validate reports settings that cannot work.
func (t *table) Validate() error { return errors.Join(t.cfg.validate(), t.err) }

// Config returns Config.Delivery.
func (t *table) Config() driver.SinkConfig { return t.cfg.Delivery }

// Shape names the columns of the stored rows.
func (t *table) Shape() string { return "rows of " + strings.Join(t.row.names(), ", ") }

// Show renders a stored row, which has tabs between its values.
func (*table) Show(record []byte) string { return string(record) }

// Close ends the sink's connections.
func (t *table) Close() error {
	t.link.Close((*pgxpool.Pool).Close)
	return nil
}

// Prepare refuses a wrong login, table, column or key, by writing no rows.
func (t *table) Prepare(ctx context.Context, _ driver.Run) error {
	return broker.Probe(ctx, func(ctx context.Context) error {
		return t.transact(ctx, func(tx *transaction) error { return tx.copy(ctx, nil) })
	})
}

// Deliver writes what the lane's mark has not passed. Refusals are stored with the
// rows and reported from there, so a second delivery makes the same dead letters.
func (t *table) Deliver(ctx context.Context, p *driver.Parcel[[]byte]) error {
	err := broker.Chunks(ctx, p, chunkSize, func(ctx context.Context, c broker.Chunk) (err error) {
		for done := false; !done && err == nil; {
			err = t.transact(ctx, func(tx *transaction) (err error) { done, err = tx.write(ctx, c); return err })
		}
		return err
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, broker.Patience)
	defer cancel()
	pool, err := t.link.Get(t.cfg.connect)
	if err != nil {
		return err
	}
	var i int
	var reason string
	rows, _ := pool.Query(ctx, t.sql.refused, p.ID) // its error is also the rows'
	_, err = pgx.ForEachRow(rows, []any{&i, &reason}, func() error { p.Reject(i, errors.New(reason)); return nil })
	return t.cfg.explain(err)
}

func (t *table) transact(ctx context.Context, f func(*transaction) error) error {
	pool, err := t.link.Get(t.cfg.connect)
	if err == nil && !t.ready.Load() {
		err = t.makeMarks(ctx, pool)
	}
	if err == nil {
		err = pgx.BeginTxFunc(ctx, pool, pgx.TxOptions{BeginQuery: t.sql.begin}, func(tx pgx.Tx) error { return f(&transaction{Tx: tx, sql: &t.sql}) })
	}
	return t.cfg.explain(err)
}

// makeMarks looks first, so that a user who may not create tables can be given them.
func (t *table) makeMarks(ctx context.Context, pool *pgxpool.Pool) error {
	var there bool
	err := pool.QueryRow(ctx, "SELECT to_regclass($1) IS NOT NULL AND to_regclass($2) IS NOT NULL", t.sql.marks, t.sql.refusals).Scan(&there)
	if err == nil && !there {
		_, err = pool.Exec(ctx, t.sql.create)
	}
	t.ready.Store(err == nil)
	return err
}
