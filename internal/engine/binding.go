package engine

import (
	"context"
	"errors"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/sqltext"
	"github.com/spandrel/spandrel/internal/txn"
	"github.com/spandrel/spandrel/internal/value"
	"github.com/spandrel/spandrel/internal/wire"
)

// A binding is one run of a statement. It finds the types to send its arguments as.
type binding struct {
	db        *Database
	statement *Statement
	// written is the caller's statement, while statement is one that has the
	// commit timestamp written in.
	written *Statement
	// args are those of the script or, once detached, of each parameter.
	args     []value.Arg
	detached bool
	typed    bool
	postgres bool
	// journaled says that a statement's error must belong to the transaction.
	journaled bool

	// plan is the one that the arguments were last encoded by, or nil.
	plan *plan
	// fresh says that the statement was planned for this run.
	fresh bool
	// unfit is why an argument was left in its natural type against the plan.
	unfit error
}

func (c *Conn) bind(call Call) binding {
	return binding{
		db:        c.db,
		statement: call.Statement,
		args:      call.Args,
		typed:     call.Typed,
		postgres:  c.db.traits().dialect == dsn.PostgreSQL,
		journaled: c.tx != nil && c.tx.kind != implicit && !c.readOnly(),
	}
}

// arg returns the argument of the statement's ith parameter.
func (b *binding) arg(i int) *value.Arg {
	if !b.detached {
		i = b.statement.Params[i].Arg
	}
	return &b.args[i]
}

// detach makes b independent of its caller's memory.
func (b *binding) detach() {
	if b.detached {
		return
	}
	args := make([]value.Arg, len(b.statement.Params))
	for i := range args {
		args[i] = b.arg(i).Clone()
	}
	b.args, b.detached = args, true
}

// send fills in request and calls run, and does so again if Spanner rejects
// the types and a plan shows better ones.
func (b *binding) send(ctx context.Context, p planner, request *txn.Statement, run func() error) error {
	for {
		if err := b.prepare(ctx, p, request); err != nil {
			return err
		}
		err := run()
		if err == nil {
			return nil
		}
		if err = b.rejected(ctx, p, request, err); err != nil {
			return err
		}
	}
}

// prepare fills in the SQL and the arguments of request.
func (b *binding) prepare(ctx context.Context, p planner, request *txn.Statement) (err error) {
	b.unstamp()
	request.SQL, request.Mistyped = b.statement.SQL, nil
	if len(b.statement.Params) == 0 {
		return nil
	}
	if !b.typed && !b.fresh {
		b.plan = b.statement.planned(b.db)
	}
	stale := !b.typed && b.plan == nil && b.risky()
	for {
		if stale && !b.fresh {
			if err := b.describe(ctx, p); err != nil {
				return err
			}
		}
		if err := b.settleDoubts(ctx, p); err != nil {
			return err
		}
		// An argument that does not fit an old plan may fit today's schema.
		if request.Params, err = b.encode(); err == nil || b.plan == nil || b.fresh {
			break
		}
		stale = true
	}
	if !b.typed && !b.fresh {
		request.Mistyped = mistyped
	}
	b.stamp()
	request.SQL = b.statement.SQL
	return err
}

// stamp puts the function that gives the commit timestamp in place of each
// spanner.CommitTimestamp, which Spanner takes as a value only in a mutation.
func (b *binding) stamp() {
	for i := range b.statement.Params {
		if !b.arg(i).IsCommitTimestamp() {
			continue
		}
		function := "PENDING_COMMIT_TIMESTAMP()"
		if b.postgres {
			function = "SPANNER." + function
		}
		b.written = b.statement
		b.statement = &Statement{learned: b.written.learned, Statement: b.written.Substitute(func(i int, _ bool) string {
			if b.arg(i).IsCommitTimestamp() {
				return function
			}
			return ""
		})}
		return
	}
}

func (b *binding) unstamp() {
	if b.written != nil {
		b.statement, b.written = b.written, nil
	}
}

// rejected returns nil if the statement should be sent again after err.
func (b *binding) rejected(ctx context.Context, p planner, request *txn.Statement, err error) error {
	if !mistyped(err) {
		return err
	}
	if request.Mistyped != nil {
		sent := request.Params
		b.unstamp()
		if err := b.describe(ctx, p); err != nil {
			return err
		}
		if err := b.prepare(ctx, p, request); err != nil {
			return err
		}
		// If the types were not the trouble, the error may depend on data, and
		// so must come again for the journal.
		if !request.Params.SameTypes(&sent) || b.journaled && b.unfit == nil {
			return nil
		}
	}
	if b.unfit != nil {
		return b.unfit
	}
	return err
}

// mistyped reports whether Spanner may have refused a parameter's type.
func mistyped(err error) bool {
	return txn.Verdict(err) && (errors.Is(err, errmap.ErrInvalid) || errors.Is(err, errmap.ErrConversion) ||
		errors.Is(err, errmap.ErrNotFound) || errors.Is(err, errmap.ErrUnsupported))
}

// risky reports whether the natural types might give a wrong result instead of
// a refusal.
func (b *binding) risky() bool {
	for i := range b.statement.Params {
		switch arg := b.arg(i); {
		case !b.naturalIsSafe(arg), !b.postgres && arg.SpellsTime():
			return true
		case arg.Type == nil:
			// Spanner has nothing to type a bare NULL by, or takes the wrong thing.
			if place := b.statement.places()[i]; place == sqltext.Paired || place == sqltext.Tested || place == sqltext.Optional {
				return true
			}
		case arg.Type == value.Float64 && !arg.IsNull() && b.statement.Verb != "INSERT":
			// As a FLOAT64, 0.1 is not equal to the FLOAT32 that it was stored as,
			// and is equal to several NUMERICs.
			if place := b.statement.places()[i]; place == sqltext.Direct || place == sqltext.Optional {
				return true
			}
		}
	}
	return false
}

// naturalIsSafe reports whether Spanner uses arg as it is or refuses it.
func (b *binding) naturalIsSafe(arg *value.Arg) bool {
	switch write := b.statement.Kind == sqltext.DML; {
	case b.postgres && write:
		return arg.CastsExactly()
	case b.postgres:
		return !arg.Ambiguous()
	case write:
		return arg.CoercesExactly()
	}
	return !arg.LacksZone()
}

func (b *binding) encode() (wire.Params, error) {
	params := wire.NewParams(len(b.statement.Params))
	b.unfit = nil
	for i, param := range b.statement.Params {
		if err := b.add(&params, param.Name, i); err != nil {
			return wire.Params{}, err
		}
	}
	return params, nil
}

// add encodes the argument of the ith parameter under the given name.
func (b *binding) add(params *wire.Params, name string, i int) error {
	arg := b.arg(i)
	as := arg.Type
	if b.plan != nil {
		as = b.plan.typeFor(i, arg)
	}
	var err error
	switch {
	case arg.IsCommitTimestamp():
		if err = b.addUnused(params, name, i, as); err != nil {
			return b.explain(i, err)
		}
	case b.inferable(i, as):
		err = addValue(params, name, arg, as)
	default:
		err = addParam(params, name, arg, as)
	}
	if err == nil {
		return nil
	}
	err = b.explain(i, err)
	// 1.5 is no INT64, yet Spanner can compare the two.
	if as == arg.Type || !b.naturalIsSafe(arg) || addParam(params, name, arg, arg.Type) != nil {
		return err
	}
	if b.unfit == nil {
		b.unfit = err
	}
	return nil
}

func (b *binding) explain(i int, err error) error {
	return errmap.From(err).Explain("argument %d (%s)", b.statement.Params[i].Arg+1, b.statement.Params[i].Name)
}

var errStampInQuery = errmap.New(errmap.ErrConversion, "spanner.CommitTimestamp has no value before the commit, so only a write can take it")

// addUnused encodes a parameter that stamp takes out of the SQL. PostgreSQL
// wants a type for each number below the highest.
func (b *binding) addUnused(params *wire.Params, name string, i int, as *value.Type) error {
	if b.statement.Kind != sqltext.DML {
		return errStampInQuery
	}
	if _, err := b.arg(i).Append(nil, as); err != nil {
		return err
	}
	return addParam(params, name, new(value.Arg), value.Timestamp)
}

// inferable reports whether to leave out the type that an old plan gives the
// ith parameter. If another client has replaced the column since, Spanner would
// cast a typed value in silence. An untyped one it reads as the column's type,
// and so refuses.
func (b *binding) inferable(i int, as *value.Type) bool {
	if b.plan == nil || b.fresh || b.plan.places[i] != sqltext.Direct || b.plan.types[i] == nil {
		return false
	}
	switch as {
	case value.Int64, value.Float32, value.Float64, value.Numeric, value.PGNumeric, value.Date, value.Timestamp:
		return b.statement.Kind == sqltext.DML && !b.naturalIsSafe(b.arg(i))
	}
	return false
}

func addValue(params *wire.Params, name string, arg *value.Arg, as *value.Type) error {
	return params.Add(name, func(b []byte) ([]byte, error) { return arg.Append(b, as) })
}

func addParam(params *wire.Params, name string, arg *value.Arg, as *value.Type) error {
	err := addValue(params, name, arg, as)
	if err == nil && as != nil {
		params.Declare(name, as.Encoded())
	}
	return err
}
