package engine

import (
	"context"
	"slices"
	"time"

	"cloud.google.com/go/spanner/apiv1/spannerpb"

	"github.com/spandrel/spandrel/internal/sqltext"
	"github.com/spandrel/spandrel/internal/value"
)

// A Conn is the state of one connection. It and its results are for one
// goroutine at a time.
type Conn struct {
	db *Database
	state
	next  tags
	tx    *transaction // nil outside a transaction
	batch *batch       // nil unless statements are being held back
	last  history
}

// history is what SHOW tells of earlier work.
type history struct {
	commit    *spannerpb.CommitResponse
	read      time.Time
	operation string
}

// Conn returns a new connection.
func (d *Database) Conn() *Conn {
	return &Conn{db: d, state: state{&d.settings, &d.settings}}
}

// Database returns the database that c belongs to.
func (c *Conn) Database() *Database { return c.db }

// ended is a context for work that must be sent but not waited for.
var ended = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

// Reset makes c as good as new, without waiting for Spanner. An open
// transaction is rolled back, and an open batch is dropped.
func (c *Conn) Reset() {
	if c.tx != nil {
		c.end(ended, false)
	}
	c.dropBatch(errBatchDropped)
	*c = Conn{db: c.db, state: state{&c.db.settings, &c.db.settings}}
}

// Release is Reset for a connection that returns to a pool, where open work
// is a mistake of the program's.
func (c *Conn) Release() {
	switch {
	case c.tx != nil:
		c.db.log().Warn("spandrel: a connection returned to the pool inside a transaction, which was rolled back; use BeginTx or db.Conn")
	case c.batch != nil:
		c.db.log().Warn("spandrel: a connection returned to the pool with a batch open, which was dropped; use BeginTx or db.Conn")
	}
	c.Reset()
}

// A Call is a statement and the arguments of its script. The engine keeps no
// reference to Args.
type Call struct {
	Statement *Statement
	Args      []value.Arg
	// Typed says that each argument has the type that the statement needs.
	Typed bool
}

func cloneArgs(args []value.Arg) []value.Arg {
	args = slices.Clone(args)
	for i := range args {
		args[i] = args[i].Clone()
	}
	return args
}

// Execute runs one statement of any kind.
func (c *Conn) Execute(ctx context.Context, call Call) (Result, error) {
	switch s := call.Statement; {
	case s.ChangesSchema():
		return c.schemaStatements(ctx, []Call{call})
	case s.Kind == sqltext.Client:
		return c.command(ctx, s)
	case s.Kind == sqltext.DML:
		return c.write(ctx, call)
	default:
		rows, err := c.query(ctx, call)
		return Result{Rows: rows}, err
	}
}
