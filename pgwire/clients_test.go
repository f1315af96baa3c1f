package pgwire_test

import (
	"database/sql"
	"errors"
	"math"
	"reflect"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/lib/pq"
)

const (
	notesTable = `create table notes (id bigint primary key, body text)`
	wideTable  = `create table wide (id bigint primary key, b boolean, f float8, r float4, n numeric, s text, y bytea, d date, t timestamptz, j jsonb, ids bigint[], tags text[])`
	insertWide = `insert into wide (id, b, f, r, n, s, y, d, t, j, ids, tags) values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)`
)

type wideRow struct {
	ID   int64
	B    bool
	F    float64
	R    float32
	N    string
	S    *string
	Y    []byte
	D, T time.Time
	J    string
	IDs  []int64
	Tags []string
}

func newWideRow(id int64) wideRow {
	return wideRow{id, true, math.Pi, 0.1, "-12345678901234567890.120", new(`it's "é" \ $1`), []byte{0, 255, '\\'},
		time.Date(2024, 2, 29, 0, 0, 0, 0, time.UTC), time.Date(1999, 12, 31, 23, 59, 59, 123456000, time.UTC),
		`{"a": [1, "b"]}`, []int64{math.MinInt64, 0}, []string{"", "NULL", `a,"b"`}}
}

func (r *wideRow) values() []any {
	return []any{r.ID, r.B, r.F, r.R, r.N, r.S, r.Y, r.D, r.T, r.J, r.IDs, r.Tags}
}

func (r wideRow) check(t *testing.T, want wideRow) {
	t.Helper()
	if r.D, r.T = r.D.UTC(), r.T.UTC(); !reflect.DeepEqual(r, want) {
		t.Errorf("got %+v\nwant %+v", r, want)
	}
}

func TestPgx(t *testing.T) {
	t.Parallel()
	s := onEmulator(t, notesTable, wideTable)
	read := func(c client, id int64) wideRow {
		rows := must(c.Query(c.t.Context(), "select * from wide where id = $1", id))(c.t)
		return must(pgx.CollectExactlyOneRow(rows, pgx.RowToStructByPos[wideRow]))(c.t)
	}
	for i, mode := range []string{"cache_statement", "cache_describe", "describe_exec", "exec", "simple_protocol"} {
		t.Run(mode, func(t *testing.T) {
			c, ctx := s.connect(t, "default_query_exec_mode="+mode), t.Context()
			must(0, c.Ping(ctx))(t)
			row := newWideRow(int64(i))
			equal(t, "tag", c.exec(insertWide, row.values()...).String(), "INSERT 0 1")
			read(c, row.ID).check(t, row)

			c.exec("truncate notes")
			batch := new(pgx.Batch)
			for id := range 3 {
				batch.Queue("insert into notes (id, body) values ($1, $2)", id, nil)
			}
			batch.Queue("select count(*) from notes").QueryRow(func(row pgx.Row) error {
				var n int
				defer func() { equal(t, "rows that a batch sees of its own", n, 3) }()
				return row.Scan(&n)
			})
			must(0, c.SendBatch(ctx, batch).Close())(t)

			batch = new(pgx.Batch)
			batch.Queue("delete from notes where id > $1", 0)
			batch.Queue("insert into notes (id) values ($1)", 0)
			results := c.SendBatch(ctx, batch)
			equal(t, "tag before the failure", must(results.Exec())(t).String(), "DELETE 2")
			wantState(t, results.Close(), "23505")
			equal(t, "rows after a failed batch", c.number("select count(*) from notes"), 3)

			must(0, pgx.BeginFunc(ctx, c, func(tx pgx.Tx) error {
				c.exec("delete from notes where id = $1", 1)
				wantState(t, pgx.BeginFunc(ctx, tx, func(nested pgx.Tx) error {
					c.exec("delete from notes where id = $1", 2)
					_, err := nested.Exec(ctx, "insert into notes (id) values ($1)", 0)
					return err
				}), "23505")
				return nil
			}))(t)
			equal(t, "sum of the ids that a nested rollback leaves", c.number("select sum(id) from notes"), 2)
			must(0, c.DeallocateAll(ctx))(t)
		})
	}
	t.Run("CopyFrom", func(t *testing.T) {
		c := s.connect(t, "")
		columns := []string{"id", "b", "f", "r", "n", "s", "y", "d", "t", "j", "ids", "tags"}
		copyRows := func(first int64) (int64, error) {
			return c.CopyFrom(t.Context(), pgx.Identifier{"public", "wide"}, columns, pgx.CopyFromSlice(200, func(i int) ([]any, error) {
				row := newWideRow(first + int64(i))
				values := row.values()
				var n pgtype.Numeric
				values[4] = &n
				return values, n.Scan(row.N)
			}))
		}
		equal(t, "rows copied", must(copyRows(100))(t), 200)
		read(c, 299).check(t, newWideRow(299))
		_, err := copyRows(4)
		equal(t, "place of the duplicate", wantState(t, err, "23505").Where, "COPY wide, line 1")
		equal(t, "rows after a failed copy", c.number("select count(*) from wide where id > 4"), 200)
	})
	t.Run("a statement that DDL has outdated fails once", func(t *testing.T) {
		c := s.connect(t, "")
		c.exec("create table changing (id bigint primary key); insert into changing (id) values (1)")
		const all, touch = "select * from changing where id = $1", "update changing set n = 7 where id = $1 returning *"
		c.exec(all, 1)
		c.exec("alter table changing add column n bigint")
		c.refused("0A000", all, 1)
		c.exec(all, 1)

		c.exec(touch, 1)
		c.exec("update changing set n = 0 where true; commit; alter table changing add column m bigint")
		c.refused("40003", touch, 1)
		equal(t, "the write that was reported as taking effect", c.number("select n from changing"), 7)
	})
}

func TestLibPQ(t *testing.T) {
	t.Parallel()
	s, ctx := onEmulator(t, notesTable, wideTable), t.Context()
	db := sql.OpenDB(must(pq.NewConnector(s.url("")))(t))
	defer db.Close()
	must(0, db.PingContext(ctx))(t)

	want := newWideRow(1)
	values := want.values()
	values[10], values[11] = pq.Array(want.IDs), pq.Array(want.Tags)
	equal(t, "rows affected", must(must(db.ExecContext(ctx, insertWide, values...))(t).RowsAffected())(t), 1)
	var r wideRow
	must(0, db.QueryRowContext(ctx, "select * from wide where t = $1", want.T).
		Scan(&r.ID, &r.B, &r.F, &r.R, &r.N, &r.S, &r.Y, &r.D, &r.T, &r.J, pq.Array(&r.IDs), pq.Array(&r.Tags)))(t)
	r.check(t, want)

	tx := must(db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelSerializable}))(t)
	load := must(tx.PrepareContext(ctx, "copy notes (id, body) from stdin"))(t)
	must(load.ExecContext(ctx, 1, "a\tb\\"))(t)
	must(load.ExecContext(ctx, 2, nil))(t)
	must(load.ExecContext(ctx))(t)
	must(0, load.Close())(t)
	changed := must(tx.ExecContext(ctx, "update notes set body = body || $1 where true", "!"))(t)
	equal(t, "copied rows that the transaction sees", must(changed.RowsAffected())(t), 2)
	must(0, tx.Commit())(t)
	var body string
	must(0, db.QueryRowContext(ctx, "select body from notes where id = 1").Scan(&body))(t)
	equal(t, "body", body, "a\tb\\!")

	tx = must(db.BeginTx(ctx, nil))(t)
	_, err := tx.ExecContext(ctx, "insert into notes (id) values ($1)", 1)
	if e, ok := errors.AsType[*pq.Error](err); !ok || e.Code != "23505" {
		t.Errorf("got %v, want a duplicate key", err)
	}
	if err := tx.Commit(); !errors.Is(err, pq.ErrInFailedTransaction) {
		t.Errorf("Commit after a failure: %v", err)
	}
}
