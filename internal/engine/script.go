package engine

import (
	"context"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/sqltext"
)

// A Script is parsed SQL text. It is shared, so never modify it.
type Script struct {
	Statements []*Statement
	// Names has the name of each argument.
	Names   []string
	Dialect dsn.Dialect
}

// A Statement is one statement of a Script, and what has been learned of it.
type Statement struct {
	*sqltext.Statement
	// Partitioned is set for RUN PARTITIONED QUERY, of which this is the query.
	Partitioned bool

	// pieces replace an INSERT that has more parameters than Spanner takes.
	pieces []*Statement
	*learned
}

// learned is shared by statements that have the same text.
type learned struct {
	plan      atomic.Pointer[plan]
	generated atomic.Pointer[generated]
}

// MaxParams is Spanner's limit for one statement.
const MaxParams = 950

// A lessons map gives the statements of one script what they share.
type lessons map[string]*learned

func (l lessons) statement(parsed *sqltext.Statement) *Statement {
	s := &Statement{Statement: parsed}
	if parsed.Command.Op == sqltext.OpRunPartitionedQuery {
		s.Statement, s.Partitioned = parsed.Command.Query, true
	}
	if s.learned = l[s.SQL]; s.learned == nil {
		s.learned = new(learned)
		l[s.SQL] = s.learned
	}
	if len(s.Params) > MaxParams {
		for _, piece := range s.Split(MaxParams) {
			s.pieces = append(s.pieces, l.statement(piece))
		}
	}
	return s
}

// parts returns the statements that Spanner runs for s.
func (s *Statement) parts() []*Statement {
	if s.pieces != nil {
		return s.pieces
	}
	return []*Statement{s}
}

// ChangesSchema reports whether s is DDL or CREATE DATABASE.
func (s *Statement) ChangesSchema() bool {
	return s.Kind == sqltext.DDL || s.Command.Op == sqltext.OpCreateDatabase
}

// Batchable reports whether s is DML that returns no rows.
func (s *Statement) Batchable() bool { return s.Kind == sqltext.DML && !s.Returning }

// Parse reads SQL whose placeholders are ?, @name or, in PostgreSQL, $n.
func (d *Database) Parse(ctx context.Context, sql string) (*Script, error) {
	return d.parse(ctx, scriptKey{sql: sql}, sqltext.Parse)
}

// ParseNative reads the SQL of a PostgreSQL client, where ? is an operator.
func (d *Database) ParseNative(ctx context.Context, sql string) (*Script, error) {
	return d.parse(ctx, scriptKey{sql: sql, native: true}, sqltext.ParseNative)
}

func (d *Database) parse(ctx context.Context, key scriptKey, read func(string, dsn.Dialect) (*sqltext.Script, error)) (*Script, error) {
	shelf := d.scripts.shelf(key.sql)
	if shelf != nil {
		if script, ok := shelf.Get(key); ok {
			return script, nil
		}
	}
	dialect, err := d.Dialect(ctx)
	if err != nil {
		return nil, err
	}
	parsed, err := read(key.sql, dialect)
	if err != nil {
		return nil, errmap.New(errmap.ErrSyntax, "%w", err)
	}
	script := &Script{Statements: make([]*Statement, len(parsed.Statements)), Names: parsed.Names, Dialect: dialect}
	shared := lessons{}
	for i, s := range parsed.Statements {
		script.Statements[i] = shared.statement(s)
	}
	if shelf != nil {
		shelf.Add(key, script)
	}
	return script, nil
}

type scriptKey struct {
	sql    string
	native bool
}

// A scriptCache keeps few of the large scripts, so that its memory is bounded
// and they do not push out the small ones.
type scriptCache struct {
	small, large *lru.Cache[scriptKey, *Script]
}

const (
	maxSmallScript = 16 << 10
	maxLargeScript = 2 << 20
	largeScripts   = 32
)

func newScriptCache(config *dsn.Config) (c scriptCache) {
	if !config.DisableStatementCache {
		// The sizes are positive, so neither can fail.
		c.small, _ = lru.New[scriptKey, *Script](config.StatementCacheSize)
		c.large, _ = lru.New[scriptKey, *Script](min(config.StatementCacheSize, largeScripts))
	}
	return c
}

// shelf returns nil if sql is not to be kept.
func (c *scriptCache) shelf(sql string) *lru.Cache[scriptKey, *Script] {
	switch {
	case len(sql) <= maxSmallScript:
		return c.small
	case len(sql) <= maxLargeScript:
		return c.large
	}
	return nil
}
