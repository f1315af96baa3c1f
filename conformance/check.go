package conformance

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/spandrel/spandrel"
)

// A check runs the statements of one subtest. A method that returns no error
// fails the test on one.
type check struct {
	*testing.T
	*suite
	ctx context.Context
	on  runner
}

// A runner is a *sql.DB, a *sql.Conn or a *sql.Tx.
type runner interface {
	spandrel.Execer
	QueryContext(context.Context, string, ...any) (*sql.Rows, error)
	QueryRowContext(context.Context, string, ...any) *sql.Row
}

func (s *suite) in(t *testing.T) *check { return &check{t, s, t.Context(), s.db} }

func (c *check) run(name string, subtest func(*check)) {
	c.Run(name, func(t *testing.T) { subtest(c.in(t)) })
}

func (c *check) needs(f feature) {
	if err := c.lacks[f]; err != nil {
		c.Skipf("needs %s: %v", f, err)
	}
}

func (c *check) through(r runner) *check { return &check{c.T, c.suite, c.ctx, r} }

func (c *check) with(options ...spandrel.Option) *check {
	return &check{c.T, c.suite, spandrel.With(c.ctx, options...), c.on}
}

// conn returns a check whose statements share one connection.
func (c *check) conn() *check {
	c.Helper()
	conn, err := c.db.Conn(c.ctx)
	c.must(err)
	c.Cleanup(func() { _ = conn.Close() })
	return c.through(conn)
}

// begin returns a check whose statements run in a new transaction.
func (c *check) begin(options *sql.TxOptions) (*check, *sql.Tx) {
	c.Helper()
	tx, err := c.on.(spandrel.Beginner).BeginTx(c.ctx, options)
	c.must(err)
	c.Cleanup(func() { _ = tx.Rollback() })
	return c.through(tx), tx
}

func (c *check) must(err error) {
	if err != nil {
		c.Helper()
		c.Fatal(err)
	}
}

// refused expects an error of the given kind, whose text holds all the words.
func (c *check) refused(err, kind error, words ...string) {
	c.Helper()
	if !errors.Is(err, kind) {
		c.Fatalf("got the error %v; want one that matches %q", err, kind)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			c.Errorf("the error does not say %q: %v", word, err)
		}
	}
}

func (c *check) equal(what string, got, want any) {
	if !same(got, want) {
		c.Helper()
		c.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

func (c *check) try(query string, args ...any) error {
	_, err := c.on.ExecContext(c.ctx, c.names.Replace(query), args...)
	return err
}

func (c *check) exec(query string, args ...any) sql.Result {
	c.Helper()
	result, err := c.on.ExecContext(c.ctx, c.names.Replace(query), args...)
	if err != nil {
		c.Fatalf("%.200s: %v", query, err)
	}
	return result
}

func (c *check) affected(result sql.Result, want int64) {
	c.Helper()
	n, err := result.RowsAffected()
	c.must(err)
	c.equal("RowsAffected", n, want)
}

func (c *check) query(query string, args ...any) *sql.Rows {
	c.Helper()
	rows, err := c.on.QueryContext(c.ctx, c.names.Replace(query), args...)
	if err != nil {
		c.Fatalf("%.200s: %v", query, err)
	}
	c.Cleanup(func() { _ = rows.Close() })
	return rows
}

func (c *check) row(query string, args ...any) *sql.Row {
	return c.on.QueryRowContext(c.ctx, c.names.Replace(query), args...)
}

// next returns the next row as an any would hold it, or nil after the last.
func (c *check) next(rows *sql.Rows) []any {
	c.Helper()
	if !rows.Next() {
		c.must(rows.Err())
		return nil
	}
	names, err := rows.Columns()
	c.must(err)
	row, targets := make([]any, len(names)), make([]any, len(names))
	for i := range row {
		targets[i] = &row[i]
	}
	c.must(rows.Scan(targets...))
	return row
}

// text reads what is left of a result set, and writes it as "1 a, 2 b".
func (c *check) text(rows *sql.Rows) string {
	c.Helper()
	var lines []string
	for row := c.next(rows); row != nil; row = c.next(rows) {
		lines = append(lines, strings.TrimSuffix(fmt.Sprintln(row...), "\n"))
	}
	return strings.Join(lines, ", ")
}

// returns expects a statement's rows, as text writes them.
func (c *check) returns(want, query string, args ...any) {
	c.Helper()
	c.equal(fmt.Sprintf("%.200s", query), c.text(c.query(query, args...)), want)
}

// holds expects the ids of all items.
func (c *check) holds(want string) {
	c.Helper()
	c.returns(want, "SELECT id FROM {items} ORDER BY id")
}

const insertItem = "INSERT INTO {items} (id, n) VALUES (?, 0)"

func (c *check) insert(ids ...int) {
	c.Helper()
	for _, id := range ids {
		c.affected(c.exec(insertItem, id), 1)
	}
}

// unique returns query as a text that the driver has not seen, and so has no
// plan for.
func (c *check) unique(query string) string { return fmt.Sprintf("%s -- %d", query, c.newID()) }

func (s *suite) newID() int64 {
	s.lastID++
	return s.lastID
}
