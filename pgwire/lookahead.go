package pgwire

import (
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/spandrel/spandrel/internal/engine"
	"github.com/spandrel/spandrel/internal/sqltext"
	"github.com/spandrel/spandrel/pgwire/internal/syntax"
)

// A lookahead is what is known of the rest of a request. It decides whether a
// statement outside BEGIN needs an implicit transaction, and of what kind.
type lookahead struct {
	left   int  // statements known to follow
	closed bool // no others do
	simple bool // they are those of script, not of the queue
	script []*engine.Statement

	effects effects
	known   bool // whether effects has been worked out
}

// last reports whether nothing that could fail follows the statement in hand.
func (s *session) last() bool { return s.ahead.left == 0 && s.ahead.closed && len(s.queue) <= 1 }

// effects are what statements do, as far as their transaction is concerned.
type effects uint8

const (
	reads effects = 1 << iota
	writes
	// configures is SET or SHOW, which a read-only transaction that the client
	// did not ask for would disturb.
	configures
)

func effectsOf(s *engine.Statement, command syntax.Command) effects {
	switch c := command.(type) {
	case nil:
	case *syntax.Copy:
		if !c.From && c.Query == "" {
			return reads
		}
		return writes
	case *syntax.Truncate, *syntax.Execute, *syntax.Declare:
		return writes
	default:
		return 0
	}
	switch {
	case s == nil:
		return 0
	case s.Command.Op == sqltext.OpSet, s.Command.Op == sqltext.OpReset, s.Command.Op == sqltext.OpShow:
		return configures
	case s.Kind == sqltext.Query && !s.Locking:
		return reads
	}
	return writes
}

// upcoming returns the effects of the statements that are known to follow. It
// may name too many, but never too few. It looks once in a request.
func (s *session) upcoming() effects {
	l := &s.ahead
	if l.left == 0 {
		return 0
	} else if l.known {
		return l.effects
	}
	// A statement that does not parse fails when its turn comes.
	add := func(parsed *engine.Statement) {
		if command, err := syntax.Parse(parsed.Statement); err == nil {
			l.effects |= effectsOf(parsed, command)
		}
	}
	for _, parsed := range l.script {
		add(parsed)
	}
	for _, m := range s.queue {
		switch m := m.(type) {
		case *pgproto3.Parse:
			if parsed, _, _ := s.parseOne(m.Query); parsed != nil {
				add(parsed)
			}
		case *pgproto3.Bind:
			if st := s.statements[m.PreparedStatement]; st != nil {
				l.effects |= effectsOf(st.Statement, st.command)
			}
		case *pgproto3.Execute:
			if p := s.portals[m.Portal]; p != nil {
				l.effects |= effectsOf(p.Statement, p.command)
			}
		}
	}
	l.known = true
	return l.effects
}

// enter opens the implicit transaction if a needs one.
func (s *session) enter(a *action) error {
	switch op := a.op(); {
	case op == sqltext.OpStartBatchDDL:
		return s.leaveForSchema()
	case op == sqltext.OpSetTransaction, op == sqltext.OpSet && a.Command.Local:
		if s.ahead.left > 0 {
			return s.beginImplicit(false)
		}
		return nil
	case op == sqltext.OpRunBatch:
		s.tx.wrote = s.tx.block != none
		return nil
	case op != 0, a.catalog != nil, a.Partitioned, s.conn.InBatch():
		return nil
	}
	own := effectsOf(a.Statement, a.command)
	_, cursor := a.command.(*syntax.Declare)
	if own == writes && !cursor {
		s.tx.wrote = true
	}
	switch {
	case own == 0, s.last(), s.nonAtomic():
		return nil
	case own == writes, s.upcoming()&writes != 0:
		return s.beginImplicit(false)
	case s.upcoming() == reads && s.ahead.closed:
		return s.beginImplicit(true)
	}
	// A read that is not known to be followed by a write takes no locks.
	return nil
}
