package sqltext

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/spandrel/spandrel/dsn"
)

// TokenKind is the lexical class of a Token. The zero kind is the end of the text.
type TokenKind uint8

// The kinds of token.
const (
	Word         TokenKind = iota + 1 // a keyword or an unquoted name
	QuotedName                        // `name` or, in PostgreSQL, "name"
	String                            // any string or bytes literal, with its prefix
	Number                            // without a sign
	Parameter                         // ?, @name or, in PostgreSQL, $1
	Symbol                            // an operator or punctuation
	Hint                              // all of @{...} or, in PostgreSQL, /*@...*/
	Variable                          // @@name in GoogleSQL
	Unterminated                      // the rest of the text, from a quote, comment or hint that never closes
)

// A Token is a piece of SQL text.
type Token struct {
	Kind TokenKind
	pg   bool
	Text string // as written
	Pos  int    // byte offset
}

// Is reports whether t is the given keyword, in any letter case, or symbol.
func (t Token) Is(keyword string) bool {
	return len(t.Text) == len(keyword) && (t.Kind == Word || t.Kind == Symbol) && strings.EqualFold(t.Text, keyword)
}

func (t Token) end() int { return t.Pos + len(t.Text) }

func (t Token) isName() bool { return t.Kind == Word || t.Kind == QuotedName }

// punctuation returns the byte of a one-byte symbol, or zero.
func (t Token) punctuation() byte {
	if t.Kind == Symbol && len(t.Text) == 1 {
		return t.Text[0]
	}
	return 0
}

// Value returns a string or quoted name without its quotes and escapes, a
// parameter without its sigil, and any other token as written.
func (t Token) Value() string {
	switch t.Kind {
	case String, QuotedName:
		return unquote(t.Text, t.pg)
	case Parameter:
		if name := t.Text[1:]; !strings.HasPrefix(name, "`") {
			return name
		}
		return unquote(t.Text[1:], false)
	}
	return t.Text
}

// folded returns a name in lower case unless it is quoted.
func (t Token) folded() string {
	if t.Kind == Word {
		return strings.ToLower(t.Text)
	}
	return t.Value()
}

func unquote(text string, pg bool) string {
	if text[0] == '$' {
		tag := strings.IndexByte(text[1:], '$') + 2
		return text[tag : len(text)-tag]
	}
	open := strings.IndexAny(text, "'\"`")
	prefix, quote := text[:open], text[open:open+1]
	if !pg && isTripleQuote(text[open:]) {
		quote = text[open : open+3]
	}
	body := text[open+len(quote) : len(text)-len(quote)]
	switch {
	case pg && !strings.EqualFold(prefix, "e"):
		return strings.ReplaceAll(body, quote+quote, quote)
	case strings.ContainsAny(prefix, "rR"):
		return body
	}
	return unescape(body, pg, pg || prefix != "")
}

// unescape decodes backslash escapes. An octal or \x escape is one byte if
// asBytes is set, and else one code point.
func unescape(s string, pg, asBytes bool) string {
	letters, controls := "bfnrtav", "\b\f\n\r\t\a\v"
	if pg {
		letters = letters[:5]
	}
	b := make([]byte, 0, len(s))
	for i := 0; i < len(s); i++ {
		c := s[i]
		if pg && c == '\'' {
			i++ // doubled
		} else if c == '\\' && i+1 < len(s) {
			i++
			c = s[i]
			if k := strings.IndexByte(letters, c); k >= 0 {
				c = controls[k]
			} else if code, width := numericEscape(s[i:]); width > 0 {
				i += width - 1
				if !asBytes || c == 'u' || c == 'U' {
					b = utf8.AppendRune(b, code)
					continue
				}
				c = byte(code)
			}
		}
		b = append(b, c)
	}
	return string(b)
}

// numericEscape reads what follows a backslash. Its width is zero if that is no number.
func numericEscape(s string) (code rune, width int) {
	start, most, base, digits := 1, 2, 16, "0123456789abcdefABCDEF"
	switch s[0] {
	case 'x', 'X':
	case 'u':
		most = 4
	case 'U':
		most = 8
	default:
		start, most, base, digits = 0, 3, 8, "01234567"
	}
	s = s[start:min(start+most, len(s))]
	s = s[:len(s)-len(strings.TrimLeft(s, digits))]
	n, err := strconv.ParseUint(s, base, 31)
	if err != nil {
		return 0, 0
	}
	return rune(n), start + len(s)
}

var backtickEscaper = strings.NewReplacer(`\`, `\\`, "`", "\\`", "\n", `\n`, "\r", `\r`)

// QuoteName returns name as one quoted identifier, whatever it holds.
func QuoteName(name string, d dsn.Dialect) string {
	if d == dsn.PostgreSQL {
		return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
	}
	return "`" + backtickEscaper.Replace(name) + "`"
}

// QuotePath quotes each part of a dotted name such as schema.table.
func QuotePath(path string, d dsn.Dialect) string {
	parts := strings.Split(path, ".")
	for i, part := range parts {
		parts[i] = QuoteName(part, d)
	}
	return strings.Join(parts, ".")
}
