package postgres

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/tideway/tideway/connectors/internal/broker"
)

// statements are a sink's SQL. Only an upsert has a merge.
type statements struct {
	marks, refusals string

	create, begin, copy, merge     string
	lock, advance, refuse, refused string
}

func quoted(names []string) string {
	list := make([]string, len(names))
	for i, name := range names {
		list[i] = pgx.Identifier{name}.Sanitize()
	}
	return strings.Join(list, ", ")
}

func statementsFor(cfg *Config, r row) (s statements) {
	path := strings.Split(cfg.Table, ".")
	beside := func(name string) string {
		return pgx.Identifier(append(slices.Clip(path[:len(path)-1]), name)).Sanitize()
	}
	table, columns := pgx.Identifier(path).Sanitize(), quoted(r.names())
	s.marks, s.refusals = beside("tideway_marks"), beside("tideway_refusals")
	s.create = `SELECT pg_advisory_xact_lock(hashtext('tideway_marks'));
		CREATE TABLE IF NOT EXISTS ` + s.marks + ` (lane text PRIMARY KEY, parcel bigint NOT NULL, records bigint NOT NULL, written timestamptz NOT NULL DEFAULT now());
		CREATE TABLE IF NOT EXISTS ` + s.refusals + ` (parcel text, record bigint, reason text NOT NULL, PRIMARY KEY (parcel, record))`
	// The time limit frees a lane that a frozen process holds. Deferred constraints
	// are checked at once, so that the row at fault can be found.
	s.begin = fmt.Sprintf(`BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = %d;
		SET LOCAL client_encoding = 'UTF8'; SET CONSTRAINTS ALL IMMEDIATE`, broker.Patience.Milliseconds())
	s.lock = `INSERT INTO ` + s.marks + ` VALUES ($1, 0, 0) ON CONFLICT (lane) DO UPDATE SET lane = excluded.lane RETURNING parcel, records`
	s.advance = `UPDATE ` + s.marks + ` SET parcel = $2, records = $3, written = now() WHERE lane = $1`
	s.refuse = `INSERT INTO ` + s.refusals + ` VALUES ($1, $2, $3)`
	s.refused = `SELECT record, reason FROM ` + s.refusals + ` WHERE parcel = $1`
	if s.copy = `COPY ` + table + ` (` + columns + `) FROM STDIN`; len(cfg.Key) == 0 {
		return s
	}
	// One statement cannot update a row twice, so only a key's last record is merged.
	key, action := quoted(cfg.Key), "NOTHING"
	var updates []string
	for _, c := range r {
		if name := quoted([]string{c.name}); !c.key {
			updates = append(updates, name+" = excluded."+name)
			action = "UPDATE SET " + strings.Join(updates, ", ")
		}
	}
	s.begin += `; CREATE TEMP TABLE tideway_stage ON COMMIT DROP AS SELECT 0 AS tideway_order, ` + columns + ` FROM ` + table + ` WITH NO DATA`
	s.copy = `COPY pg_temp.tideway_stage FROM STDIN`
	s.merge = `INSERT INTO ` + table + ` (` + columns + `) SELECT DISTINCT ON (` + key + `) ` + columns + ` FROM pg_temp.tideway_stage ORDER BY ` + key +
		`, tideway_order DESC ON CONFLICT (` + key + `) DO ` + action
	return s
}

// A transaction writes one chunk together with its lane's mark. The mark's row is
// locked first, so a second delivery waits, and then finds the chunk written.
type transaction struct {
	pgx.Tx
	sql *statements
	// reached counts the chunk's records that are written or refused.
	reached, refusals int
}

// write reports whether the chunk is all written. Finding refused rows is slow, so
// it may stop short, to commit in good time.
func (tx *transaction) write(ctx context.Context, c broker.Chunk) (done bool, err error) {
	var mark broker.Mark
	if err := tx.QueryRow(ctx, tx.sql.lock, c.Lane).Scan(&mark.Seq, &mark.Done); err != nil {
		return false, err
	}
	written := c.Written(mark)
	if tx.reached = written; written < len(c.Records) {
		if err := tx.insert(ctx, c, len(c.Records)); err != nil {
			return false, err
		} else if _, err := tx.Exec(ctx, tx.sql.advance, c.Lane, c.Seq, c.First+tx.reached); err != nil {
			return false, err
		}
	}
	return tx.reached == len(c.Records), nil
}

// insert writes a chunk's records from the one reached up to another. It halves the
// range to find those that the table refuses.
func (tx *transaction) insert(ctx context.Context, c broker.Chunk, to int) error {
	const mostRefusals = 16
	if tx.refusals == mostRefusals {
		return nil
	} else if _, err := tx.Exec(ctx, "SAVEPOINT part"); err != nil {
		return err
	}
	refusal := tx.copy(ctx, c.Records[tx.reached:to])
	if !rowsFault(refusal) {
		tx.reached = to
		return refusal
	} else if _, err := tx.Exec(ctx, "ROLLBACK TO part; RELEASE part"); err != nil {
		return err
	} else if to-tx.reached == 1 {
		_, err := tx.Exec(ctx, tx.sql.refuse, c.ID, c.First+tx.reached, refusal.Error())
		tx.reached, tx.refusals = to, tx.refusals+1
		return err
	} else if err := tx.insert(ctx, c, (tx.reached+to)/2); err != nil {
		return err
	}
	return tx.insert(ctx, c, to)
}

// copy writes all of some records or none. An upsert's go through a temporary table, numbered.
func (tx *transaction) copy(ctx context.Context, records [][]byte) error {
	size := 0
	for _, record := range records {
		size += len(record) + len("123456\t\n")
	}
	text := make([]byte, 0, size)
	for i, record := range records {
		if tx.sql.merge != "" {
			text = append(strconv.AppendInt(text, int64(i), 10), '\t')
		}
		text = append(append(text, record...), '\n')
	}
	_, err := tx.Conn().PgConn().CopyFrom(ctx, bytes.NewReader(text), tx.sql.copy)
	if err == nil && tx.sql.merge != "" {
		_, err = tx.Exec(ctx, tx.sql.merge+"; DELETE FROM pg_temp.tideway_stage")
	}
	return err
}
