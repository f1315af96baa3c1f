package sqltext

import (
	"errors"
	"fmt"
	"strconv"
)

// Op is a statement that the driver runs itself.
type Op uint8

// The operations, and the fields of Command that each one sets.
const (
	OpSet                       Op = iota + 1 // Name, Value or Default, Local
	OpSetTransaction                          // Modes
	OpSetSessionCharacteristics               // Modes
	OpReset                                   // Name, empty for ALL
	OpShow                                    // Name
	OpBegin                                   // Modes
	OpCommit
	OpRollback
	OpSavepoint  // Name
	OpRelease    // Name
	OpRollbackTo // Name
	OpStartBatchDDL
	OpStartBatchDML
	OpRunBatch
	OpAbortBatch
	OpCreateDatabase      // Name
	OpDropDatabase        // Name
	OpRunPartitionedQuery // Query
)

// A Command is a client-side statement.
type Command struct {
	Op Op
	// Name is in lower case unless it was quoted.
	Name    string
	Value   string
	Default bool
	Local   bool
	Modes   []Mode
	Query   *Statement
}

// A Mode is a transaction mode, as a key and a value of package dsn.
type Mode struct{ Name, Value string }

// A commandParser keeps its first error, so that the grammar reads straight through.
type commandParser struct {
	cursor
	Command
	err error
}

func parseCommand(s *Statement) (Command, error) {
	p := commandParser{cursor: newCursor(s)}
	p.skipHints()
	p.statement()
	if !p.done() {
		p.expected("the end of the statement")
	}
	if p.err != nil {
		return Command{}, fmt.Errorf("invalid %s statement: %w", s.Verb, p.err)
	}
	return p.Command, nil
}

func (p *commandParser) expected(what string) {
	if p.err != nil {
		return
	}
	found := fmt.Sprintf("%.32q", p.token.Text)
	switch p.token.Kind {
	case 0:
		found = "nothing"
	case String: // may be a secret
		found = "a string"
	case Parameter:
		found = "a parameter, which this statement cannot take"
	}
	p.err = fmt.Errorf("expected %s, found %s", what, found)
}

func (p *commandParser) statement() {
	switch {
	case p.accept("SET"):
		p.set()
	case p.accept("SHOW"):
		p.Op = OpShow
		p.optional("VARIABLE")
		p.Name = p.setting()
	case p.accept("RESET"):
		if p.Op = OpReset; !p.accept("ALL") {
			p.Name = p.setting()
		}
	case p.accept("START", "BATCH"):
		if p.Op = OpStartBatchDDL; p.accept("DML") {
			p.Op = OpStartBatchDML
		} else if !p.accept("DDL") {
			p.expected("DDL or DML")
		}
	case p.accept("RUN"):
		if p.Op = OpRunBatch; !p.accept("BATCH") {
			p.expected("BATCH or PARTITIONED QUERY")
		}
	case p.accept("ABORT", "BATCH"):
		p.Op = OpAbortBatch
	case p.acceptOne("BEGIN", "START"):
		p.Op = OpBegin
		if p.acceptOne("TRANSACTION", "WORK"); !p.done() {
			p.modes()
		}
	case p.acceptOne("COMMIT", "END"):
		p.end(OpCommit)
	case p.acceptOne("ROLLBACK", "ABORT"):
		p.end(OpRollback)
	case p.accept("SAVEPOINT"):
		p.named(OpSavepoint)
	case p.accept("RELEASE"):
		p.optional("SAVEPOINT")
		p.named(OpRelease)
	case p.accept("CREATE", "DATABASE"):
		p.named(OpCreateDatabase)
	case p.accept("DROP", "DATABASE"):
		p.named(OpDropDatabase)
	}
}

// optional consumes a keyword unless it is itself the name that must follow.
func (p *commandParser) optional(word string) bool {
	ahead := p.cursor
	if !ahead.accept(word) || !ahead.token.isName() || ahead.token.Is("TO") {
		return false
	}
	p.cursor = ahead
	return true
}

func (p *commandParser) named(op Op) {
	if !p.token.isName() || p.token.Value() == "" {
		p.expected("a name")
	}
	if p.Op, p.Name = op, p.take().folded(); !p.done() {
		p.expected("only a name, quoted if it has a hyphen")
	}
}

func (p *commandParser) end(op Op) {
	p.Op = op
	p.acceptOne("TRANSACTION", "WORK")
	switch {
	case op == OpRollback && p.accept("TO"):
		p.optional("SAVEPOINT")
		p.named(OpRollbackTo)
	case p.accept("AND", "CHAIN"):
		p.err = errors.New("AND CHAIN is not supported: send BEGIN as the next statement")
	default:
		p.accept("AND", "NO", "CHAIN")
	}
}

func (p *commandParser) modes() {
	for p.err == nil {
		p.Modes = append(p.Modes, p.mode())
		if !p.accept(",") && p.done() {
			return
		}
	}
}

func (p *commandParser) mode() Mode {
	switch {
	case p.accept("ISOLATION", "LEVEL"):
		switch {
		case p.accept("SERIALIZABLE"):
			return Mode{"isolation_level", "serializable"}
		case p.accept("REPEATABLE", "READ"):
			return Mode{"isolation_level", "repeatable_read"}
		case p.accept("READ", "COMMITTED"):
			return Mode{"isolation_level", "read_committed"}
		case p.accept("READ", "UNCOMMITTED"):
			return Mode{"isolation_level", "read_uncommitted"}
		}
		p.expected("SERIALIZABLE, REPEATABLE READ, READ COMMITTED or READ UNCOMMITTED")
	case p.accept("READ"):
		if only := p.token.Is("ONLY"); p.acceptOne("ONLY", "WRITE") {
			return Mode{"transaction_read_only", strconv.FormatBool(only)}
		}
		p.expected("ONLY or WRITE")
	case p.accept("DEFERRABLE"):
		return Mode{"transaction_deferrable", "true"}
	case p.accept("NOT", "DEFERRABLE"):
		return Mode{"transaction_deferrable", "false"}
	}
	p.expected("ISOLATION LEVEL, READ ONLY, READ WRITE or [NOT] DEFERRABLE")
	return Mode{}
}
