package sqltext

import (
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/spandrel/spandrel/dsn"
)

// Tokens yields the tokens of sql, without space, byte-order marks and
// comments. Any dialect but PostgreSQL is taken for GoogleSQL.
func Tokens(sql string, d dsn.Dialect) iter.Seq[Token] {
	return func(yield func(Token) bool) {
		l := lexer{sql: sql, pg: d == dsn.PostgreSQL}
		for t := l.next(); t.Kind != 0 && yield(t); t = l.next() {
		}
	}
}

type lexer struct {
	sql string
	pos int
	pg  bool
}

// never is the end of something that does not close.
const never = -1

// Classes of byte.
const (
	space uint8 = 1 << iota
	letter
	digit
	dollar
	nonASCII
)

var classes = func() (classes [256]uint8) {
	for c := range classes {
		switch {
		case c == ' ' || '\t' <= c && c <= '\r':
			classes[c] = space
		case c == '_' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z':
			classes[c] = letter
		case '0' <= c && c <= '9':
			classes[c] = digit
		case c == '$':
			classes[c] = dollar
		case c >= utf8.RuneSelf:
			classes[c] = nonASCII
		}
	}
	return classes
}()

// at returns the byte at i, or zero past the end.
func (l *lexer) at(i int) byte {
	if i < len(l.sql) {
		return l.sql[i]
	}
	return 0
}

func (l *lexer) is(i int, class uint8) bool { return classes[l.at(i)]&class != 0 }

// run returns the end of the bytes of a class that start at i.
func (l *lexer) run(i int, class uint8) int {
	for s := l.sql; i < len(s) && classes[s[i]]&class != 0; {
		i++
	}
	return i
}

// letters is the class of bytes that start a name.
func (l *lexer) letters() uint8 {
	if l.pg {
		return letter | nonASCII
	}
	return letter
}

func (l *lexer) next() Token {
	start := l.skip(l.pos)
	kind, end := l.scan(start)
	if kind == Hint && !l.pg {
		end = l.endOfHint(end)
	}
	if end == never {
		kind, end = Unterminated, len(l.sql)
	}
	l.pos = end
	return Token{Kind: kind, pg: l.pg, Text: l.sql[start:end], Pos: start}
}

func (l *lexer) skipSpace(i int) int {
	for {
		if i = l.run(i, space); !l.is(i, nonASCII) {
			return i
		}
		r, width := utf8.DecodeRuneInString(l.sql[i:])
		if r != '\uFEFF' && (l.pg || !unicode.IsSpace(r)) {
			return i
		}
		i += width
	}
}

// skip passes space and complete comments.
func (l *lexer) skip(i int) int {
	for {
		switch c := l.at(i); {
		case c == ' ':
			i++
		case classes[c]&(space|nonASCII) != 0:
			from := i
			if i = l.skipSpace(i); i == from {
				return i
			}
		case c == '-' && l.at(i+1) == '-', c == '#' && !l.pg:
			n := strings.IndexAny(l.sql[i:], "\r\n")
			if n < 0 {
				return len(l.sql)
			}
			i += n
		case c == '/' && l.at(i+1) == '*' && (!l.pg || l.at(i+2) != '@'):
			end := l.endOfComment(i)
			if end == never {
				return i
			}
			i = end
		default:
			return i
		}
	}
}

func (l *lexer) endOfComment(i int) int {
	depth := 1
	for i += 2; i+1 < len(l.sql); i++ {
		switch pair := l.sql[i : i+2]; {
		case pair == "*/":
			i++
			if depth--; depth == 0 {
				return i + 1
			}
		case pair == "/*" && l.pg:
			i++
			depth++
		}
	}
	return never
}

// endOfHint finds the brace that closes a GoogleSQL hint, whose body starts at i.
func (l *lexer) endOfHint(i int) int {
	for {
		start := l.skip(i)
		kind, end := l.scan(start)
		if kind == 0 || end == never {
			return never
		}
		if l.sql[start] == '}' {
			return end
		}
		i = end
	}
}

// scan classifies the token at i. Of a GoogleSQL hint it reads only the opening.
func (l *lexer) scan(i int) (kind TokenKind, end int) {
	if i == len(l.sql) {
		return 0, i
	}
	switch c := l.sql[i]; c {
	case ',', '(', ')':
		return Symbol, i + 1
	case '\'', '"', '`':
		return l.quoted(i, i)
	case '?':
		// "?||" and "?&&" are a placeholder and an operator.
		if next := l.at(i + 1); l.pg && (next == '|' || next == '&') && l.at(i+2) != next {
			return Symbol, i + 2
		}
		return Parameter, i + 1
	case '@':
		return l.atSign(i)
	case '$':
		return l.dollarSign(i)
	case '/':
		if l.at(i+1) == '*' { // skip leaves only hints and what does not close
			if l.pg {
				return Hint, l.endOfComment(i)
			}
			return Unterminated, never
		}
	default:
		if l.is(i, l.letters()) {
			return l.word(i)
		}
		if l.is(i, digit) || c == '.' && l.is(i+1, digit) {
			return Number, l.endOfNumber(i)
		}
	}
	return Symbol, l.endOfSymbol(i)
}

func (l *lexer) word(i int) (TokenKind, int) {
	class := letter | digit
	if l.pg {
		class |= nonASCII | dollar
	}
	end := l.run(i, class)
	if c := l.at(end); end-i <= 2 && (c == '\'' || c == '"' && !l.pg) {
		switch prefix := strings.ToLower(l.sql[i:end]); {
		case prefix == "b",
			l.pg && (prefix == "e" || prefix == "x" || prefix == "n"),
			!l.pg && (prefix == "r" || prefix == "rb" || prefix == "br"):
			return l.quoted(i, end)
		}
	}
	return Word, end
}

func isTripleQuote(s string) bool {
	return strings.HasPrefix(s, `'''`) || strings.HasPrefix(s, `"""`)
}

// quoted reads a token whose prefix starts at start and whose quote is at open.
func (l *lexer) quoted(start, open int) (TokenKind, int) {
	s, quote := l.sql, l.sql[open]
	kind := String
	switch {
	case l.pg && quote == '`':
		return Symbol, open + 1
	case l.pg && quote == '"', quote == '`':
		kind = QuotedName
	}
	// Even in a raw GoogleSQL literal, a backslash keeps the next quote from closing it.
	backslash := !l.pg || s[start] == 'e' || s[start] == 'E'
	width := 1
	if !l.pg && isTripleQuote(s[open:]) {
		width = 3
	}
	for i := open + width; i < len(s); i++ {
		switch c := s[i]; {
		case c == '\\' && backslash:
			i++
		case c != quote:
		case l.pg && l.at(i+1) == quote:
			i++
		case width == 1 || isTripleQuote(s[i:]):
			return kind, i + width
		}
	}
	return kind, never
}

func (l *lexer) atSign(i int) (TokenKind, int) {
	switch next := l.at(i + 1); {
	case l.is(i+1, l.letters()):
		return Parameter, l.run(i+1, l.letters()|digit)
	case l.pg:
		if next == '@' || next == '>' || next == '?' {
			return Symbol, i + 2
		}
	case next == '@':
		return Variable, l.run(i+2, letter|digit)
	case next == '`' && l.at(i+2) != '`':
		_, end := l.quoted(i+1, i+1)
		return Parameter, end
	default:
		if brace := l.run(i+1, space); l.at(brace) == '{' {
			return Hint, brace + 1
		}
	}
	return Symbol, i + 1
}

func (l *lexer) dollarSign(i int) (TokenKind, int) {
	if !l.pg {
		return Symbol, i + 1
	}
	if l.is(i+1, digit) {
		return Parameter, l.run(i+1, digit)
	}
	body := l.run(i+1, letter|digit|nonASCII) + 1
	if l.at(body-1) != '$' {
		return Symbol, i + 1
	}
	tag := l.sql[i:body]
	n := strings.Index(l.sql[body:], tag)
	if n < 0 {
		return String, never
	}
	return String, body + n + len(tag)
}

func (l *lexer) endOfNumber(i int) int {
	if l.sql[i] == '0' && l.at(i+1)|0x20 == 'x' {
		return l.run(i, letter|digit)
	}
	if i = l.run(i, digit); l.at(i) == '.' {
		i = l.run(i+1, digit)
	}
	if l.at(i)|0x20 == 'e' {
		exponent := i + 1
		if c := l.at(exponent); c == '+' || c == '-' {
			exponent++
		}
		if l.is(exponent, digit) {
			return l.run(exponent, digit)
		}
	}
	return i
}

func (l *lexer) endOfSymbol(i int) int {
	switch pair := l.sql[i:min(i+2, len(l.sql))]; pair {
	case "<=", ">=", "<>", "!=", "||", "::", "=>", "|>":
		return i + 2
	case "<@":
		if l.pg {
			return i + 2
		}
	case "->":
		if l.pg && l.at(i+2) == '>' {
			return i + 3
		}
		return i + 2
	}
	_, width := utf8.DecodeRuneInString(l.sql[i:])
	return i + width
}
