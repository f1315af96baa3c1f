package syntax

import (
	"strings"

	"github.com/spandrel/spandrel/internal/sqltext"
	"github.com/spandrel/spandrel/pgwire/internal/copyio"
)

// Copy is COPY FROM STDIN or COPY TO STDOUT.
type Copy struct {
	Table   Table
	Columns []string
	// Query takes the place of the table, if it is set.
	Query   string
	From    bool
	Options *copyio.Options
}

func (c *Copy) parse(p *parser) {
	var options []copyio.Option
	if p.peek().Is("(") {
		c.Query = p.parenthesized()
	} else {
		if p.accept("BINARY") {
			options = append(options, copyio.Option{Name: "format", Value: new("binary")})
		}
		c.Table, c.Columns = p.table(), enclosed(p, p.name)
	}
	if c.From = c.Query == "" && p.accept("FROM"); !c.From {
		p.expect("TO")
	}
	if p.peek().Kind == sqltext.String || p.peek().Is("PROGRAM") {
		p.unsupported("COPY with a file or program on the server", `Use psql's \copy, or STDIN or STDOUT.`)
	}
	if !p.acceptOne("STDIN", "STDOUT") {
		p.unexpected()
	}
	p.accept("WITH")
	options = append(options, enclosed(p, p.option)...)
	for !p.done() && !p.peek().Is("WHERE") {
		options = append(options, p.bareOption())
	}
	if p.accept("WHERE") {
		p.unsupported("COPY with WHERE", "Filter the rows before you send them.")
	}
	if p.err == nil {
		c.Options, p.err = copyio.NewOptions(options, c.From)
	}
}

// parenthesized returns the text between the next parenthesis and its partner.
func (p *parser) parenthesized() string {
	start := p.take().Pos + 1
	if p.peek().Is(")") {
		p.unexpected()
	}
	for depth := 1; !p.done(); {
		switch t := p.take(); {
		case t.Is("("):
			depth++
		case t.Is(")"):
			if depth--; depth == 0 {
				return p.sql[start:t.Pos]
			}
		}
	}
	p.unexpected()
	return ""
}

func (p *parser) option() copyio.Option {
	o := copyio.Option{Name: p.name()}
	switch t := p.peek(); {
	case t.Is("("):
		o.Columns = enclosed(p, p.name)
	case t.Kind == sqltext.Word:
		o.Value = new(strings.ToLower(p.take().Text))
	case !t.Is(",") && !t.Is(")"):
		o.Value = new(p.take().Value())
	}
	return o
}

// bareOption reads an option in the older syntax, which has no parentheses.
func (p *parser) bareOption() copyio.Option {
	word := strings.ToLower(p.peek().Text)
	switch {
	case p.acceptOne("BINARY", "CSV"):
		return copyio.Option{Name: "format", Value: &word}
	case p.acceptOne("HEADER", "FREEZE"):
		return copyio.Option{Name: word}
	case p.accept("FORCE", "QUOTE", "*"):
		return copyio.Option{Name: "force_quote", Value: new("*")}
	case p.accept("FORCE", "QUOTE"):
		return copyio.Option{Name: "force_quote", Columns: list(p, p.name)}
	case p.accept("FORCE", "NOT", "NULL"):
		return copyio.Option{Name: "force_not_null", Columns: list(p, p.name)}
	case p.accept("FORCE", "NULL"):
		return copyio.Option{Name: "force_null", Columns: list(p, p.name)}
	case p.acceptOne("DELIMITER", "NULL", "QUOTE", "ESCAPE", "ENCODING"):
		if p.accept("AS"); p.peek().Kind == sqltext.String {
			return copyio.Option{Name: word, Value: new(p.take().Value())}
		}
	}
	p.unexpected()
	return copyio.Option{}
}
