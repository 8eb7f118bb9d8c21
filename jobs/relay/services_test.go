//go:build services

package main

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/cenkalti/backoff/v5"
	"github.com/jackc/pgx/v5"

	"github.com/tideway/tideway/internal/testserver"
)

func TestRecordsKeepTheirOrderThroughRedisToPostgres(t *testing.T) {
	const count, login = 1000, testserver.User + ":" + testserver.Password + "@"
	redis, postgres := "redis://"+login+testserver.Redis(t).Address, "postgres://"+login+testserver.Postgres(t).Address+"/postgres"
	conn, err := backoff.Retry(t.Context(), func() (*pgx.Conn, error) { return pgx.Connect(t.Context(), postgres) })
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(context.Background())
	if _, err := conn.Exec(t.Context(), "create table relayed (id serial, record jsonb)"); err != nil {
		t.Fatal(err)
	}
	for _, cfg := range []config{
		between(fmt.Sprint("generate://?count=", count), redis+"/a"),
		between(redis+"/a?end=latest", redis+"/b"),
		between(redis+"/b?end=latest", postgres+"?table=relayed"),
	} {
		if err := run(t, cfg); err != nil {
			t.Fatal(err)
		}
	}
	var numbers []int
	err = conn.QueryRow(t.Context(), "select array_agg((record->'n')::int order by id) from relayed").Scan(&numbers)
	if err != nil || !slices.IsSorted(numbers) || len(numbers) != count || len(slices.Compact(numbers)) != count {
		t.Errorf("the table has %v, %v", numbers, err)
	}
}
