package copyio

import (
	"strconv"
	"strings"
)

// The letters of the text format's escapes, and the bytes that they stand for.
const (
	escapeLetters = "bfnrtv"
	escapedBytes  = "\b\f\n\r\t\v"
)

// unescape appends the first field of a text record to r.data, and returns its size as written.
func (r *Reader) unescape(text []byte) int {
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c == r.options.delimiter {
			return i
		}
		if c == '\\' {
			if i++; i == len(text) {
				break
			}
			var size int
			c, size = escaped(text[i:])
			i += size - 1
		}
		r.data = append(r.data, c)
	}
	return len(text)
}

// escaped reads what follows a backslash.
func escaped(text []byte) (c byte, size int) {
	if i := strings.IndexByte(escapeLetters, text[0]); i >= 0 {
		return escapedBytes[i], 1
	}
	start, base := 0, 8
	if text[0] == 'x' {
		start, base = 1, 16
	}
	for end := min(3, len(text)); end > start; end-- {
		if n, err := strconv.ParseUint(string(text[start:end]), base, 16); err == nil {
			return byte(n), end
		}
	}
	return text[0], 1
}

// unquote appends the first field of a CSV record to r.data. It returns its size
// as written, or -1 if a quote is not closed.
func (r *Reader) unquote(text []byte) (size int, hasQuotes bool) {
	o, inside := r.options, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case inside && c == o.escape && i+1 < len(text) && (text[i+1] == o.escape || text[i+1] == o.quote):
			i++
			r.data = append(r.data, text[i])
		case c == o.quote:
			inside, hasQuotes = !inside, true
		case c == o.delimiter && !inside:
			return i, hasQuotes
		default:
			r.data = append(r.data, c)
		}
	}
	if inside {
		return -1, true
	}
	return len(text), hasQuotes
}
