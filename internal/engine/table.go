package engine

import (
	"context"
	"errors"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/sqltext"
	"github.com/spandrel/spandrel/internal/stream"
	"github.com/spandrel/spandrel/internal/value"
	"github.com/spandrel/spandrel/internal/wire"
)

// A mutation declares no types, so Spanner would read "abcd" for a BYTES column
// as base64. The driver therefore learns each column's type first.
type tableCache = *lru.Cache[tableKey, tableEntry]

type tableKey struct {
	table, columns string
	primaryKey     bool
}

type tableEntry struct {
	columns *stream.Columns
	schema  uint64
	learned time.Time
}

const (
	tableCacheSize = 1000
	// tableLife is how long another client's schema change can go unnoticed.
	tableLife = time.Minute
)

func newTableCache() tableCache {
	cache, _ := lru.New[tableKey, tableEntry](tableCacheSize) // the size is positive
	return cache
}

func (c *Conn) cachedColumns(key tableKey, learn func() (*stream.Columns, error)) (_ *stream.Columns, err error) {
	schema := c.db.schema.Load()
	entry, ok := c.db.tables.Get(key)
	if ok && entry.schema == schema && time.Since(entry.learned) < tableLife {
		return entry.columns, nil
	}
	entry = tableEntry{schema: schema, learned: time.Now()}
	if entry.columns, err = learn(); err == nil {
		c.db.tables.Add(key, entry)
	}
	return entry.columns, err
}

// ColumnTypes describes the given columns of a table, or all if none is given.
// Names are as the schema has them, without quotes.
func (c *Conn) ColumnTypes(ctx context.Context, table string, columns []string) (*stream.Columns, error) {
	dialect, err := c.db.Dialect(ctx)
	if err != nil {
		return nil, err
	}
	return c.cachedColumns(tableKey{table: table, columns: strings.Join(columns, "\x00")}, func() (*stream.Columns, error) {
		quoted := make([]string, len(columns))
		for i, column := range columns {
			quoted[i] = sqltext.QuoteName(column, dialect)
		}
		if len(columns) == 0 {
			quoted = []string{"*"}
		}
		sql := "SELECT " + strings.Join(quoted, ", ") + " FROM " + sqltext.QuotePath(table, dialect)
		t, done := c.db.host(ctx, c.inHand())
		defer done()
		d, err := t.DescribeAside(ctx, wire.Statement{SQL: sql})
		undefined := errors.Is(err, errmap.ErrUndefinedTable) || errors.Is(err, errmap.ErrUndefinedColumn)
		if folded := "SELECT" + strings.ToLower(sql[len("SELECT"):]); undefined && dialect == dsn.PostgreSQL {
			// A mutation's names ignore case, but a quoted name in PostgreSQL does not.
			if again, refused := t.DescribeAside(ctx, wire.Statement{SQL: folded}); refused == nil {
				d, err = again, nil
			}
		}
		if err == nil && len(columns) > 0 && len(d.Columns.Names) != len(columns) {
			err = wire.ErrMalformed
		}
		return d.Columns, err
	})
}

// keyTypes describes a table's primary key.
func (c *Conn) keyTypes(ctx context.Context, table string) (*stream.Columns, error) {
	return c.cachedColumns(tableKey{table: table, primaryKey: true}, func() (*stream.Columns, error) {
		rows, err := c.db.lookUp(ctx, c.inHand(), keyQuery(table, c.db.traits().dialect), 1)
		if err != nil {
			return nil, err
		}
		names := make([]string, len(rows))
		for i, row := range rows {
			names[i] = row[0]
		}
		// With no names this tells a missing table from one that has no key.
		columns, err := c.ColumnTypes(ctx, table, names)
		if err == nil && len(names) == 0 {
			columns = new(stream.Columns)
		}
		return columns, err
	})
}

func keyQuery(table string, dialect dsn.Dialect) wire.Statement {
	s := wire.Statement{SQL: "SELECT column_name FROM information_schema.index_columns " +
		"WHERE index_name = 'PRIMARY_KEY' AND LOWER(table_schema) = @p1 AND LOWER(table_name) = @p2 ORDER BY ordinal_position"}
	schema, name, qualified := strings.Cut(strings.ToLower(table), ".")
	if !qualified {
		schema, name = "", schema
	}
	if dialect == dsn.PostgreSQL {
		if s.SQL = strings.ReplaceAll(s.SQL, "@p", "$"); !qualified {
			schema = "public"
		}
	}
	for param, text := range map[string]string{"p1": schema, "p2": name} {
		_ = addParam(&s.Params, param, new(value.Raw(value.String, textCell(text))), value.String) // it is in wire form
	}
	return s
}
