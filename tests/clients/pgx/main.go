// Uses pgx on the database that the argument names, and prints a line for each step.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

type trip struct {
	ID    int64
	Rider *string
	Fare  float64
	Began time.Time
	Tags  []string
}

const insert = "INSERT INTO trips (id, rider) VALUES ($1, $2)"

var ctx = context.Background()

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func state(err error) string {
	var refusal *pgconn.PgError
	if errors.As(err, &refusal) {
		return refusal.Code
	}
	return fmt.Sprint(err)
}

func ids(conn *pgx.Conn) []int64 {
	rows := must(conn.Query(ctx, "SELECT id FROM trips WHERE id < $1 ORDER BY id", 100))
	return must(pgx.CollectRows(rows, pgx.RowTo[int64]))
}

func parameters(conn *pgx.Conn) {
	began := time.Date(2031, 5, 5, 1, 2, 3, 450_000_000, time.UTC)
	values := []any{1, "Zoë's", 12.5, began, []string{"a b", ""}}
	fmt.Println(must(conn.Exec(ctx, "INSERT INTO trips VALUES ($1, $2, $3, $4, $5)", values...)))
	rows := must(conn.Query(ctx, "SELECT * FROM trips WHERE id = ANY($1) AND began <= $2", []int64{1, 2}, began))
	found := must(pgx.CollectExactlyOneRow(rows, pgx.RowToStructByName[trip]))
	fmt.Printf("%d %s %v %v %q\n", found.ID, *found.Rider, found.Fare, found.Began.UTC(), found.Tags)
}

func batches(conn *pgx.Conn) {
	var count int
	batch := &pgx.Batch{}
	batch.Queue(insert, 2, "b")
	batch.Queue(insert, 3, nil)
	batch.Queue("SELECT count(*) FROM trips").QueryRow(func(row pgx.Row) error { return row.Scan(&count) })
	check(conn.SendBatch(ctx, batch).Close())
	fmt.Println("batch", count, ids(conn))

	batch = &pgx.Batch{}
	batch.Queue(insert, 4, "lost")
	batch.Queue(insert, nil, "wrong")
	fmt.Println("failed batch", state(conn.SendBatch(ctx, batch).Close()), ids(conn))
}

func copyFrom(conn *pgx.Conn) {
	source := pgx.CopyFromSlice(5000, func(n int) ([]any, error) {
		return []any{100 + n, float64(n) / 4, time.Unix(int64(n), 0)}, nil
	})
	copied := must(conn.CopyFrom(ctx, pgx.Identifier{"trips"}, []string{"id", "fare", "began"}, source))
	var total float64
	var last time.Time
	check(conn.QueryRow(ctx, "SELECT sum(fare), max(began) FROM trips WHERE id >= 100").Scan(&total, &last))
	fmt.Printf("copied %d %.2f %d\n", copied, total, last.Unix())
}

func transactions(conn, other *pgx.Conn) {
	outer := must(conn.Begin(ctx))
	fmt.Println(must(outer.Exec(ctx, "DELETE FROM trips WHERE id = $1", 2)))
	inner := must(outer.Begin(ctx))
	must(inner.Exec(ctx, insert, 5, "lost"))
	check(inner.Rollback(ctx))
	must(outer.Exec(ctx, insert, 6, "kept"))
	fmt.Println("open", ids(conn), ids(other))
	check(outer.Commit(ctx))
	fmt.Println("committed", ids(other))
}

func main() {
	conn, other := must(pgx.Connect(ctx, os.Args[1])), must(pgx.Connect(ctx, os.Args[1]))
	check(conn.Ping(ctx))
	must(conn.Exec(ctx, "CREATE TABLE trips (id bigint NOT NULL, rider text, fare numeric(9,2), began timestamptz, tags text[])"))
	parameters(conn)
	batches(conn)
	copyFrom(conn)
	transactions(conn, other)
}
