// Package postgres inserts or upserts records into a PostgreSQL table, exactly once.
package postgres

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/tideway/tideway/connectors/internal/broker"
	"github.com/tideway/tideway/stream/driver"
)

// Config names a table, and says how to reach it.
type Config struct {
	// URL is like postgres://user:password@host/database, with libpq's settings,
	// such as sslmode=verify-full. What it leaves out comes from the PG* variables.
	URL string
	// Password, if set, takes the place of the URL's.
	Password string
	// TLS, if set, is required of the server, whatever the URL says.
	TLS *tls.Config

	// Table is "name" or "schema.name", in its exact case.
	Table string
	// Columns, if set, names the record's fields in their order. A record that is
	// not a struct is one field, and needs it.
	Columns []string
	// Key, if set, has the columns of a unique index. A record then updates the row
	// that has its key, if there is one.
	Key []string
	// Delivery is the sink's guarantee and limits.
	Delivery driver.SinkConfig
}

func parse(url string) (*broker.URL, error) {
	return broker.ParseURL(url, "postgres://user:password@host/database", "postgres", "postgresql")
}

// ParseURL reads postgres://[USER:PASSWORD@]HOST[:PORT]/DATABASE?table=NAME. Its
// other settings are columns and key (with commas between names), guarantee, rate,
// password_file, and those of libpq.
func ParseURL(url string) (Config, error) {
	u, err := parse(url)
	if err != nil {
		return Config{}, err
	}
	names := func(setting string) []string {
		return strings.FieldsFunc(u.Text(setting), func(r rune) bool { return r == ',' })
	}
	c := Config{Table: u.Text("table"), Columns: names("columns"), Key: names("key"), Delivery: u.Delivery()}
	_, c.Password = u.Login()
	u.RawQuery = strings.ReplaceAll(u.Rest.Encode(), "+", "%20")
	c.URL = u.String()
	return c, errors.Join(u.Err(), c.validate())
}

func (c *Config) validate() error {
	if table := strings.Split(c.Table, "."); len(table) > 2 || slices.Contains(table, "") {
		return fmt.Errorf("the table %q must be given as name or schema.name", c.Table)
	}
	_, err := parse(c.URL)
	return err
}

func (c *Config) connect() (*pgxpool.Pool, error) {
	cfg, err := pgxpool.ParseConfig(c.URL)
	if bad, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
		bad.ConnString = "the URL"
	}
	if err != nil {
		return nil, driver.Fatal(err)
	}
	conn := cfg.ConnConfig
	if c.Password != "" {
		conn.Password = c.Password
	}
	if c.TLS != nil {
		conn.TLSConfig = forHost(c.TLS, conn.Host)
		for _, other := range conn.Fallbacks {
			other.TLSConfig = forHost(c.TLS, other.Host)
		}
	}
	return pgxpool.NewWithConfig(context.Background(), cfg)
}

func forHost(cfg *tls.Config, host string) *tls.Config {
	if cfg = cfg.Clone(); cfg.ServerName == "" {
		cfg.ServerName = host
	}
	return cfg
}

// class returns the class of the server's error, which is the first two characters
// of its SQLSTATE, or "".
func class(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok && len(e.Code) > 2 {
		return e.Code[:2]
	}
	return ""
}

// rowsFault reports a data exception, a broken constraint, or a value past one of the
// server's limits, such as a key too long for its index.
func rowsFault(err error) bool { return slices.Contains([]string{"22", "23", "54"}, class(err)) }

// explain names the table in an error, and makes fatal those that need a person:
// a wrong login, database, schema, table, column, key or right.
func (c *Config) explain(err error) error {
	if err == nil {
		return nil
	}
	if err = fmt.Errorf("table %s: %w", c.Table, err); slices.Contains([]string{"28", "3D", "3F", "42"}, class(err)) {
		return driver.Fatal(err)
	}
	return err
}
