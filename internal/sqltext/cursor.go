package sqltext

import "github.com/spandrel/spandrel/dsn"

// A cursor reads tokens with one of lookahead. A copy of it is a bookmark.
type cursor struct {
	lexer lexer
	token Token // the next one
}

func newCursor(s *Statement) cursor {
	c := cursor{lexer: lexer{sql: s.SQL, pg: s.dialect == dsn.PostgreSQL}}
	c.take()
	return c
}

func (c *cursor) done() bool { return c.token.Kind == 0 }

func (c *cursor) take() Token {
	t := c.token
	c.token = c.lexer.next()
	return t
}

// accept consumes the given keywords or symbols if all of them come next.
func (c *cursor) accept(words ...string) bool {
	if !c.token.Is(words[0]) {
		return false
	}
	ahead := *c
	for _, word := range words {
		if !ahead.take().Is(word) {
			return false
		}
	}
	*c = ahead
	return true
}

// acceptOne consumes the next token if it is one of the given keywords.
func (c *cursor) acceptOne(words ...string) bool {
	for _, word := range words {
		if c.accept(word) {
			return true
		}
	}
	return false
}

func (c *cursor) skipHints() {
	for c.token.Kind == Hint {
		c.take()
	}
}

// path reads a dotted name. It returns nil if none is next.
func (c *cursor) path() (parts []Token) {
	for c.token.isName() {
		if parts = append(parts, c.take()); !c.accept(".") {
			return parts
		}
	}
	return nil
}
