package spandrel

import (
	"database/sql/driver"
	"slices"
	"strings"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/engine"
	"github.com/spandrel/spandrel/internal/value"
)

// bind returns the arguments of script, in the connection's own slice.
func (c *conn) bind(script *engine.Script, named []driver.NamedValue) (_ []value.Arg, err error) {
	n := len(script.Names)
	if slices.ContainsFunc(named, func(v driver.NamedValue) bool { return v.Name != "" }) {
		if named, err = byName(script, named); err != nil {
			return nil, err
		}
	} else if len(named) != n {
		return nil, errArgumentCount(n, len(named))
	}
	c.args = slices.Grow(c.args[:0], n)[:n]
	for i := range named {
		if c.args[i], err = value.Bind(named[i].Value, script.Dialect); err != nil {
			clear(c.args)
			return nil, errmap.From(err).Explain("argument %d (%s)", i+1, script.Names[i])
		}
	}
	return c.args, nil
}

func errArgumentCount(want, got int) error {
	return errmap.New(errmap.ErrInvalid, "wrong number of arguments: the SQL takes %d, and the call gives %d", want, got).WithState("08P01")
}

// byName puts arguments in the script's order. One without a name keeps its place.
func byName(script *engine.Script, named []driver.NamedValue) ([]driver.NamedValue, error) {
	fold := strings.ToLower
	if script.Dialect == dsn.PostgreSQL {
		fold = func(name string) string { return name }
	}
	places := make(map[string]int, len(script.Names))
	for i, name := range script.Names {
		places[fold(name)] = i
	}
	ordered := make([]driver.NamedValue, len(script.Names))
	for i, arg := range named {
		at, known := places[fold(arg.Name)]
		if arg.Name == "" {
			if at = i; i >= len(ordered) {
				return nil, errArgumentCount(len(ordered), len(named))
			}
		} else if !known {
			return nil, errmap.New(errmap.ErrInvalid, "the SQL has no parameter named %q", arg.Name)
		}
		if ordered[at].Ordinal != 0 {
			return nil, errmap.New(errmap.ErrInvalid, "parameter %q is given twice", script.Names[at])
		}
		ordered[at] = driver.NamedValue{Ordinal: at + 1, Value: arg.Value}
	}
	for _, statement := range script.Statements {
		for _, param := range statement.Params {
			if ordered[param.Arg].Ordinal == 0 {
				return nil, errmap.New(errmap.ErrInvalid, "no argument is given for parameter %q", script.Names[param.Arg])
			}
		}
	}
	return ordered, nil
}

func numbered(args []driver.Value) []driver.NamedValue {
	named := make([]driver.NamedValue, len(args))
	for i, arg := range args {
		named[i] = driver.NamedValue{Ordinal: i + 1, Value: arg}
	}
	return named
}

// bindRow appends the values of one row of a mutation to args.
func bindRow(args []value.Arg, row []any, columns []string, dialect dsn.Dialect) ([]value.Arg, error) {
	args = slices.Grow(args, len(row))
	for i, v := range row {
		arg, err := value.Bind(v, dialect)
		switch {
		case err == nil:
			args = append(args, arg)
		case i < len(columns):
			return nil, errmap.From(err).Explain("column %q", columns[i])
		default:
			return nil, errmap.From(err).Explain("value %d", i+1)
		}
	}
	return args, nil
}
