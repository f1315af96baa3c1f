package syntax

import (
	"slices"
	"strings"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/internal/sqltext"
	"github.com/spandrel/spandrel/pgwire/internal/pgerr"
)

// A parser keeps its first error and then sees no more tokens, so that the
// grammar reads straight through.
type parser struct {
	sql    string
	tokens []sqltext.Token
	err    error
}

func newParser(sql string) *parser {
	return &parser{sql: sql, tokens: slices.Collect(sqltext.Tokens(sql, dsn.PostgreSQL))}
}

func (p *parser) done() bool { return len(p.tokens) == 0 }

func (p *parser) peek() (t sqltext.Token) {
	if !p.done() {
		t = p.tokens[0]
	}
	return t
}

func (p *parser) take() sqltext.Token {
	t := p.peek()
	p.tokens = p.tokens[min(1, len(p.tokens)):]
	return t
}

// accept consumes the given keywords or symbols if all of them come next.
func (p *parser) accept(words ...string) bool {
	if len(words) > len(p.tokens) || !slices.EqualFunc(p.tokens[:len(words)], words, sqltext.Token.Is) {
		return false
	}
	p.tokens = p.tokens[len(words):]
	return true
}

// acceptOne consumes the next token if it is one of the given keywords.
func (p *parser) acceptOne(words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return p.accept(word) })
}

func (p *parser) expect(words ...string) {
	if !p.accept(words...) {
		p.unexpected()
	}
}

func (p *parser) unexpected() {
	if p.done() {
		p.fail(pgerr.New(pgerr.Syntax, "syntax error at end of input"))
	} else {
		p.fail(pgerr.New(pgerr.Syntax, "syntax error at or near %s", pgerr.Quote(p.peek().Text)))
	}
}

func (p *parser) unsupported(what, hint string) {
	p.fail(pgerr.New(pgerr.Unsupported, "%s is not supported", what).WithHint("%s", hint))
}

func (p *parser) fail(err error) {
	if p.tokens = nil; p.err == nil {
		p.err = err
	}
}

// name reads an identifier, folded as PostgreSQL folds it.
func (p *parser) name() string {
	switch t := p.peek(); {
	case t.Kind == sqltext.Word:
		return strings.ToLower(p.take().Text)
	case t.Kind == sqltext.QuotedName && t.Value() != "":
		return p.take().Value()
	}
	p.unexpected()
	return ""
}

// list reads items that commas separate.
func list[T any](p *parser, item func() T) []T {
	items := []T{item()}
	for p.accept(",") {
		items = append(items, item())
	}
	return items
}

// enclosed reads a list in parentheses, if one comes next.
func enclosed[T any](p *parser, item func() T) []T {
	if !p.accept("(") {
		return nil
	}
	items := list(p, item)
	p.expect(")")
	return items
}

func (p *parser) table() Table {
	t := Table{Schema: "public", SQL: p.peek().Text}
	if t.Name = p.name(); p.accept(".") {
		t.SQL += "." + p.peek().Text
		t.Schema, t.Name = t.Name, p.name()
	}
	return t
}

// rest consumes the remaining text.
func (p *parser) rest() string {
	if p.done() {
		p.unexpected()
	}
	text := p.sql[p.peek().Pos:]
	p.tokens = nil
	return text
}

// typeName reads a type, and returns it in lower case without its length.
func (p *parser) typeName() string {
	words := []string{p.name()}
	for p.peek().Kind == sqltext.Word {
		words = append(words, p.name())
	}
	name := strings.Join(words, " ")
	if enclosed(p, p.take); p.accept("[", "]") {
		name += "[]"
	}
	return name
}
