// Package syntax reads the statements of PostgreSQL that Spanner lacks and the
// server runs itself: COPY, TRUNCATE, prepared statements and cursors.
package syntax

import (
	"math"
	"strconv"
	"strings"

	"github.com/spandrel/spandrel/internal/sqltext"
	"github.com/spandrel/spandrel/pgwire/internal/pgvalue"
)

// A Command is a pointer to one of this package's statement types.
type Command interface{ parse(*parser) }

var commands = map[string]func() Command{
	"COPY":       func() Command { return new(Copy) },
	"TRUNCATE":   func() Command { return new(Truncate) },
	"PREPARE":    func() Command { return new(Prepare) },
	"EXECUTE":    func() Command { return new(Execute) },
	"DEALLOCATE": func() Command { return new(Deallocate) },
	"DISCARD":    func() Command { return new(Discard) },
	"DECLARE":    func() Command { return new(Declare) },
	"FETCH":      func() Command { return new(Fetch) },
	"MOVE":       func() Command { return &Fetch{Move: true} },
	"CLOSE":      func() Command { return new(Close) },
	"VACUUM":     func() Command { return new(Needless) },
	"UNLISTEN":   func() Command { return new(Needless) },
}

// Parse returns the command that s is, or nil if s is for the engine.
func Parse(s *sqltext.Statement) (Command, error) {
	create := commands[s.Verb]
	if create == nil {
		return parseSetConfig(s), nil
	}
	c, p := create(), newParser(s.SQL)
	p.expect(s.Verb)
	if c.parse(p); !p.done() {
		p.unexpected()
	}
	return c, p.err
}

// A Table is the name of a table.
type Table struct {
	Schema, Name string
	// SQL is the name as the client wrote it, quotes and all.
	SQL string
}

// Path returns the name as mutations spell it.
func (t Table) Path() string {
	if t.Schema == "public" {
		return t.Name
	}
	return t.Schema + "." + t.Name
}

// Truncate is TRUNCATE.
type Truncate struct{ Tables []Table }

func (c *Truncate) parse(p *parser) {
	p.accept("TABLE")
	c.Tables = list(p, func() Table {
		p.accept("ONLY")
		return p.table()
	})
	p.accept("CONTINUE", "IDENTITY")
	switch {
	case p.accept("RESTART", "IDENTITY"):
		p.unsupported("TRUNCATE with RESTART IDENTITY", "Use ALTER SEQUENCE after it.")
	case p.accept("CASCADE"):
		p.unsupported("TRUNCATE with CASCADE", "Name every table, those that refer to others first.")
	}
	p.accept("RESTRICT")
}

// Prepare is PREPARE.
type Prepare struct {
	Name, SQL string
	Types     []pgvalue.Input
}

func (c *Prepare) parse(p *parser) {
	c.Name = p.name()
	c.Types = enclosed(p, func() pgvalue.Input { return pgvalue.Named(p.typeName()) })
	p.expect("AS")
	c.SQL = p.rest()
}

// Execute is EXECUTE.
type Execute struct {
	Name string
	// Args are in text form, and nil for NULL.
	Args [][]byte
}

func (c *Execute) parse(p *parser) {
	c.Name = p.name()
	c.Args = enclosed(p, func() []byte {
		sign := ""
		if p.accept("-") {
			sign = "-"
		}
		switch t := p.take(); {
		case t.Kind == sqltext.Number, sign == "" && (t.Kind == sqltext.String || t.Is("TRUE") || t.Is("FALSE")):
			if p.peek().Is(",") || p.peek().Is(")") {
				return append([]byte{}, sign+t.Value()...)
			}
		case t.Is("NULL"):
			return nil
		}
		p.unsupported("an expression as an argument of EXECUTE", "Pass a literal.")
		return nil
	})
}

// nameOrAll reads a name, or ALL as an empty one.
func (p *parser) nameOrAll() string {
	if p.accept("ALL") {
		return ""
	}
	return p.name()
}

// Deallocate is DEALLOCATE. The name is empty for ALL.
type Deallocate struct{ Name string }

func (c *Deallocate) parse(p *parser) {
	p.accept("PREPARE")
	c.Name = p.nameOrAll()
}

// Close is CLOSE. The name is empty for ALL.
type Close struct{ Name string }

func (c *Close) parse(p *parser) { c.Name = p.nameOrAll() }

// Discard is DISCARD.
type Discard struct{ What string }

func (c *Discard) parse(p *parser) {
	c.What = strings.Replace(strings.ToUpper(p.peek().Text), "TEMPORARY", "TEMP", 1)
	if !p.acceptOne("ALL", "PLANS", "SEQUENCES", "TEMP", "TEMPORARY") {
		p.unexpected()
	}
}

// Declare is DECLARE CURSOR.
type Declare struct {
	Name, SQL string
	Binary    bool
}

func (c *Declare) parse(p *parser) {
	c.Name, c.Binary = p.name(), p.accept("BINARY")
	p.acceptOne("INSENSITIVE", "ASENSITIVE")
	if p.accept("NO", "SCROLL"); p.accept("SCROLL") {
		p.unsupported("a SCROLL cursor", "Cursors go forward only.")
	}
	p.expect("CURSOR")
	if p.accept("WITHOUT", "HOLD"); p.accept("WITH", "HOLD") {
		p.unsupported("a cursor WITH HOLD", "Read the cursor before the transaction ends.")
	}
	p.expect("FOR")
	c.SQL = p.rest()
}

// Fetch is FETCH or MOVE.
type Fetch struct {
	Name  string
	Count int64
	Move  bool
}

func (c *Fetch) parse(p *parser) {
	c.Count = 1
	p.acceptOne("NEXT", "FORWARD")
	switch {
	case p.accept("ALL"):
		c.Count = math.MaxInt64
	case p.peek().Kind == sqltext.Number:
		c.Count, _ = strconv.ParseInt(p.take().Text, 10, 64) // A bad number is zero.
	case len(p.tokens) > 1 && p.acceptOne("PRIOR", "FIRST", "LAST", "ABSOLUTE", "RELATIVE", "BACKWARD", "-"):
		c.Count = 0
	}
	if c.Count == 0 {
		p.unsupported("this direction", "Cursors go forward only, by a whole number of rows.")
	}
	p.acceptOne("FROM", "IN")
	c.Name = p.name()
}

// Needless is a statement that has nothing to do in Spanner, such as VACUUM.
type Needless struct{}

func (*Needless) parse(p *parser) { p.tokens = nil }

// SetConfig is a query that only calls set_config, with literals.
type SetConfig struct {
	Name, Value string
	Local       bool
}

func parseSetConfig(s *sqltext.Statement) Command {
	if s.Verb != "SELECT" || !strings.Contains(s.SQL, "set_config") && !strings.Contains(s.SQL, "SET_CONFIG") {
		return nil
	}
	c, p := new(SetConfig), newParser(s.SQL)
	if c.parse(p); p.err != nil || !p.done() {
		return nil
	}
	return c
}

func (c *SetConfig) parse(p *parser) {
	p.expect("SELECT")
	p.accept("pg_catalog", ".")
	p.expect("set_config")
	args := enclosed(p, p.take)
	ok := len(args) == 3 && args[0].Kind == sqltext.String && args[1].Kind == sqltext.String
	if ok {
		c.Name, c.Value = strings.ToLower(args[0].Value()), args[1].Value()
		c.Local, ok = pgvalue.ParseBool(args[2].Value())
	}
	if !ok {
		p.unexpected()
	}
}
