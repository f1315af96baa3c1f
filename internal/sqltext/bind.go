package sqltext

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/spandrel/spandrel/dsn"
)

// maxNumber is PostgreSQL's highest parameter number. A script may pass it
// only by having as many placeholders, so memory stays in step with the text.
const maxNumber = math.MaxUint16

// A mark is a placeholder in SQL text.
type mark struct {
	span
	arg int // index of its argument, or notParameter
}

const notParameter = -1

// name returns what follows the sigil.
func (m mark) name(sql string) string {
	return Token{Kind: Parameter, Text: sql[m.start:m.end]}.Value()
}

// bind ties placeholders to arguments and finishes the drafts.
func (s *Script) bind(sql string, d dsn.Dialect, drafts []draft, marks []mark) error {
	sigil, err := s.assignArguments(sql, d, marks)
	if err != nil {
		return err
	}
	rewrite := sigil == '?' || sigil == '@' && d == dsn.PostgreSQL
	w := newWriter(sql, d, s.NumArgs)
	if sigil == '?' {
		w.names = s.Names
	}
	for _, draft := range drafts {
		own := marks[:draft.marks]
		marks = marks[draft.marks:]
		statement := draft.statement
		statement.SQL = sql[draft.start:draft.end]
		if len(own) > 0 {
			w.params = make([]Param, 0, min(len(own), s.NumArgs))
		}
		if rewrite && len(own) > 0 {
			w.text = make([]byte, 0, len(statement.SQL)+7*len(own))
			w.copy(draft.span, own)
			statement.SQL = string(w.text)
		} else {
			for _, m := range own {
				switch {
				case m.arg == notParameter:
				case sigil == '$':
					w.declare(m.arg, s.Names[m.arg])
				default:
					w.declare(m.arg, m.name(sql))
				}
			}
		}
		statement.Params = w.finish()
		if draft.outer != nil {
			draft.outer.Params = statement.Params
		}
	}
	return nil
}

// assignArguments sets the arg of each mark and returns the sigil of the script's placeholders.
func (s *Script) assignArguments(sql string, d dsn.Dialect, marks []mark) (sigil byte, err error) {
	var positional, named, dollars bool
	allNumbered := true
	for _, m := range marks {
		switch sql[m.start] {
		case '?':
			positional = true
		case '$':
			dollars = true
		default:
			named = true
			allNumbered = allNumbered && isNumbered(m.name(sql))
		}
	}
	switch {
	case named && dollars:
		return 0, errors.New("the SQL mixes $n with @name parameters: use one kind throughout")
	case named && positional:
		return 0, errors.New("the SQL mixes ? with @name parameters: use one kind throughout")
	case dollars:
		return '$', s.assignByNumber(sql, marks)
	case named && allNumbered:
		return '@', s.assignByNumber(sql, marks)
	case named:
		s.assignByName(sql, d, marks)
		return '@', nil
	}
	for i := range marks {
		marks[i].arg = i
	}
	s.NumArgs, s.Names = len(marks), numberedNames(len(marks))
	return '?', nil
}

// isNumbered reports whether name is p1, p2 and so on.
func isNumbered(name string) bool {
	l := lexer{sql: name}
	return len(name) > 1 && name[0]|0x20 == 'p' && name[1] != '0' && l.run(1, digit) == len(name)
}

func (s *Script) assignByNumber(sql string, marks []mark) error {
	limit := max(maxNumber, len(marks))
	for i, m := range marks {
		if sql[m.start] == '?' {
			marks[i].arg = notParameter
			continue
		}
		n, err := strconv.Atoi(strings.TrimLeft(m.name(sql), "pP"))
		if err != nil || n < 1 || n > limit {
			return fmt.Errorf("parameter %.24s is out of range: numbers go from 1 to %d", sql[m.start:m.end], limit)
		}
		marks[i].arg = n - 1
		s.NumArgs = max(s.NumArgs, n)
	}
	s.Names = numberedNames(s.NumArgs)
	return nil
}

func (s *Script) assignByName(sql string, d dsn.Dialect, marks []mark) {
	args := map[string]int{}
	s.Names = make([]string, 0, len(marks))
	for i, m := range marks {
		name := m.name(sql)
		key := nameKey(name, d)
		arg, ok := args[key]
		if !ok {
			arg = len(s.Names)
			args[key], s.Names = arg, append(s.Names, name)
		}
		marks[i].arg = arg
	}
	s.NumArgs = len(s.Names)
}

// nameKey is equal for names that the dialect does not tell apart.
func nameKey(name string, d dsn.Dialect) string {
	if d == dsn.PostgreSQL {
		return name
	}
	return strings.ToLower(name)
}
