package sqltext

import (
	"slices"
	"strconv"

	"github.com/spandrel/spandrel/dsn"
)

// commonNames covers every statement that is within Spanner's limit on parameters.
var commonNames = makeNames(1024)

// numberedNames returns p1 to pn.
func numberedNames(n int) []string {
	switch {
	case n == 0:
		return nil
	case n <= len(commonNames):
		return commonNames[:n:n]
	}
	return makeNames(n)
}

// makeNames cuts all its names from one string.
func makeNames(n int) []string {
	text := make([]byte, 0, 8*n)
	for i := range n {
		text = strconv.AppendInt(append(text, 'p'), int64(i+1), 10)
	}
	names := make([]string, n)
	rest, width, wider := string(text), 2, 10
	for i := range names {
		if i+1 == wider {
			width, wider = width+1, wider*10
		}
		names[i], rest = rest[:width], rest[width:]
	}
	return names
}

// A writer builds statements, one after another, from pieces of a source text.
// It numbers the parameters of each from 1, in order of appearance.
type writer struct {
	source string
	pg     bool
	// numbers holds, for each argument, its number in the statement or zero.
	numbers []int32
	// names is a supply of p1, p2 and so on.
	names []string

	text   []byte
	params []Param
}

func newWriter(source string, d dsn.Dialect, args int) writer {
	return writer{source: source, pg: d == dsn.PostgreSQL, numbers: make([]int32, args)}
}

// declare gives the statement a parameter for arg, unless it has one, and
// returns its number. An empty name stands for that of the number.
func (w *writer) declare(arg int, name string) int {
	if w.numbers[arg] == 0 {
		w.params = append(w.params, Param{name, arg})
		w.numbers[arg] = int32(len(w.params))
	}
	return int(w.numbers[arg])
}

// forget takes back all parameters but the first n.
func (w *writer) forget(n int) {
	for _, p := range w.params[n:] {
		w.numbers[p.Arg] = 0
	}
	w.params = w.params[:n]
}

// finish returns the statement's parameters and starts the next statement.
func (w *writer) finish() []Param {
	params := w.params
	if len(params) > 0 && params[0].Name == "" {
		if len(w.names) < len(params) {
			w.names = numberedNames(len(params))
		}
		for i := range params {
			params[i].Name = w.names[i]
		}
	}
	w.forget(0)
	w.text, w.params = w.text[:0], nil
	return params
}

func (w *writer) write(s string) { w.text = append(w.text, s...) }

// joins reports whether c would become one token with a placeholder beside it,
// as in LIMIT? and ?AND.
func joins(c byte) bool { return classes[c]&^space != 0 || c == '@' }

func (w *writer) placeholder(arg int) {
	if n := len(w.text); n > 0 && joins(w.text[n-1]) {
		w.write(" ")
	}
	if w.pg {
		w.write("$")
	} else {
		w.write("@p")
	}
	w.text = strconv.AppendInt(w.text, int64(w.declare(arg, "")), 10)
}

// copy writes a span of the source, replacing those of the marks that are in it.
func (w *writer) copy(s span, marks []mark) {
	for _, m := range within(s, marks) {
		w.write(w.source[s.start:m.start])
		w.placeholder(m.arg)
		if s.start = m.end; s.start < s.end && joins(w.source[s.start]) {
			w.write(" ")
		}
	}
	w.write(w.source[s.start:s.end])
}

func within(s span, marks []mark) []mark {
	compare := func(m mark, pos int) int { return m.start - pos }
	first, _ := slices.BinarySearchFunc(marks, s.start, compare)
	last := first
	for last < len(marks) && marks[last].start < s.end {
		last++
	}
	return marks[first:last]
}
