package engine

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/sqltext"
	"github.com/spandrel/spandrel/internal/stream"
	"github.com/spandrel/spandrel/internal/txn"
	"github.com/spandrel/spandrel/internal/value"
	"github.com/spandrel/spandrel/internal/wire"
)

// A plan is what Spanner said of a statement's types. It is never modified.
// Until Spanner has been asked, it holds only the places.
type plan struct {
	schema  uint64
	columns *stream.Columns
	// These have an entry for each parameter. A nil type is one that Spanner
	// cannot infer.
	types  []*value.Type
	places []sqltext.Place
	// natural says, for doubtful parameters, whether they go as their natural type.
	natural map[doubt]bool
}

// A doubt is a parameter whose inferred type may be only Spanner's default,
// and the encoded type of an argument that differs from it.
type doubt struct {
	param   int
	natural string
}

// A planner asks Spanner for plans.
type planner interface {
	Describe(context.Context, wire.Statement) (txn.Description, error)
}

// apart plans in a transaction of its own.
type apart struct {
	db   *Database
	mode txn.Mode
}

func (a apart) Describe(ctx context.Context, s wire.Statement) (txn.Description, error) {
	options := txn.Options{Replay: true}
	if a.mode == txn.ReadWrite {
		options = a.db.writeOptions(&a.db.settings)
		options.Replay = true
	}
	t := txn.New(&a.db.env, options)
	defer t.Rollback(ctx)
	return t.Describe(ctx, s)
}

// planned returns the statement's plan, unless the schema has changed since.
func (s *Statement) planned(d *Database) *plan {
	if p := s.plan.Load(); p != nil && p.types != nil && p.schema == d.schema.Load() {
		return p
	}
	return nil
}

// places returns the place of each parameter, and reads the SQL only once.
func (s *Statement) places() []sqltext.Place {
	if p := s.plan.Load(); p != nil {
		return p.places
	}
	places := s.Places()
	s.plan.CompareAndSwap(nil, &plan{places: places})
	return places
}

// ask plans the statement with the types that declared gives, where not nil.
func (s *Statement) ask(ctx context.Context, d *Database, p planner, declared func(i int) *value.Type) (*plan, error) {
	found := &plan{schema: d.schema.Load(), types: make([]*value.Type, len(s.Params)), places: s.places()}
	request := wire.Statement{SQL: s.SQL}
	// In $1 IS NULL OR c = $1, Spanner would settle the type at the first use.
	if slices.Contains(found.places, sqltext.Optional) {
		request.SQL = s.Substitute(func(i int, tested bool) string {
			if tested && found.places[i] == sqltext.Optional {
				return "0"
			}
			return ""
		}).SQL
	}
	open := make(map[string]int, len(s.Params))
	for i, param := range s.Params {
		t := declared(i)
		if t == nil && found.places[i] == sqltext.Tested {
			t = value.String
		}
		if t != nil {
			_ = addParam(&request.Params, param.Name, new(value.Arg), t) // NULL fits any type
		} else {
			open[strings.ToLower(param.Name)] = i
		}
	}
	description, err := p.Describe(ctx, request)
	if err != nil {
		return nil, err
	}
	found.columns = description.Columns
	for j, name := range description.Params.Names {
		if i, ok := open[strings.ToLower(name)]; ok {
			found.types[i] = description.Params.Types[j]
		}
	}
	return found, nil
}

// describe plans the statement anew. If Spanner refuses to, b has no plan, and
// running the statement will show why.
func (b *binding) describe(ctx context.Context, p planner) error {
	b.plan, b.fresh = nil, true
	places := b.statement.places()
	// Some parameters have nothing to infer a type from, as in @struct.field.
	rounds := [][]sqltext.Place{{sqltext.Paired}}
	loose := []sqltext.Place{sqltext.Elsewhere, sqltext.Factor, sqltext.Optional}
	if slices.ContainsFunc(places, func(place sqltext.Place) bool { return slices.Contains(loose, place) }) {
		rounds = append(rounds, append(loose, sqltext.Paired))
	}
	for _, given := range rounds {
		found, err := b.statement.ask(ctx, b.db, p, func(i int) *value.Type {
			if slices.Contains(given, places[i]) {
				return naturalType(b.arg(i), places[i])
			}
			return nil
		})
		switch {
		case err == nil:
			b.plan = found
			b.statement.plan.Store(found)
			return nil
		case !txn.Verdict(err):
			return err
		case !mistyped(err) && !errors.Is(err, errmap.ErrUndefinedColumn): // or a field of a STRUCT
			return nil
		}
	}
	return nil
}

// naturalType is for a parameter that must be declared, even for a bare NULL.
func naturalType(arg *value.Arg, place sqltext.Place) *value.Type {
	switch {
	case arg.Type != nil:
		return arg.Type
	case place == sqltext.Paired, place == sqltext.Factor:
		return value.Int64
	}
	return value.String
}

// doubtful reports whether the plan's type for the ith parameter may be one
// that Spanner gives to whatever has no context, and arg has another.
func (p *plan) doubtful(i int, arg *value.Arg) bool {
	t := p.types[i]
	if t == nil || t == arg.Type || p.places[i] == sqltext.Direct || t.Equal(arg.Type) {
		return false
	}
	if t.Elem != nil {
		t = t.Elem
	}
	return t == value.Int64 || t == value.String
}

// typeFor returns the type to send the argument of the ith parameter as.
func (p *plan) typeFor(i int, arg *value.Arg) *value.Type {
	switch {
	case p.types[i] == nil:
		return naturalType(arg, p.places[i])
	case !p.doubtful(i, arg), arg.IsNull() && p.places[i] == sqltext.Optional:
		return p.types[i]
	case arg.IsNull():
		return nil
	case p.natural[doubt{i, string(arg.Type.Encoded())}]:
		return arg.Type
	}
	return p.types[i]
}

// maxDoubts bounds what a plan remembers beyond one answer for each parameter.
const maxDoubts = 64

// settleDoubts asks Spanner whether doubtful parameters take their natural
// types, unless it has been asked before.
func (b *binding) settleDoubts(ctx context.Context, p planner) error {
	if b.plan == nil {
		return nil
	}
	var open []int
	for i := range b.statement.Params {
		if arg := b.arg(i); !arg.IsNull() && b.plan.doubtful(i, arg) && !b.mayRound(i) {
			if _, known := b.plan.natural[doubt{i, string(arg.Type.Encoded())}]; !known {
				open = append(open, i)
			}
		}
	}
	if open == nil {
		return nil
	}
	settled := new(*b.plan)
	settled.natural = map[doubt]bool{}
	maps.Copy(settled.natural, b.plan.natural)
	if err := b.probe(ctx, p, settled, open); err != nil {
		return err
	}
	if b.plan = settled; len(settled.natural) <= len(settled.types)+maxDoubts {
		b.statement.plan.Store(settled)
	}
	return nil
}

// mayRound reports whether PostgreSQL would take the ith argument's natural type
// where the plan has an integer, and store it rounded. There the plan is trusted.
func (b *binding) mayRound(i int) bool {
	if !b.postgres || b.statement.Kind != sqltext.DML || b.plan.types[i] != value.Int64 || b.plan.places[i] == sqltext.Factor {
		return false
	}
	t := b.arg(i).Type
	return t == value.Float64 || t == value.Float32 || t == value.PGNumeric
}

// probe declares the open parameters, and halves them until it knows which of
// them Spanner refuses.
func (b *binding) probe(ctx context.Context, p planner, into *plan, open []int) error {
	_, err := b.statement.ask(ctx, b.db, p, func(i int) *value.Type {
		if _, isOpen := slices.BinarySearch(open, i); isOpen || into.types[i] == nil {
			return naturalType(b.arg(i), into.places[i])
		}
		return nil
	})
	switch {
	case err != nil && !mistyped(err):
		return err
	case err != nil && len(open) > 1:
		if err := b.probe(ctx, p, into, open[:len(open)/2]); err != nil {
			return err
		}
		return b.probe(ctx, p, into, open[len(open)/2:])
	}
	for _, i := range open {
		into.natural[doubt{i, string(b.arg(i).Type.Encoded())}] = err == nil
	}
	return nil
}
