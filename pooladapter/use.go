package pooladapter

import (
	"os"
	"strings"

	"github.com/spandrel/spandrel/errmap"
)

// A Use is the kind of work that a lease is for.
type Use uint8

// The uses. Partitioned and Stream are never reported as leaks.
const (
	Read Use = iota
	ReadWrite
	Partitioned
	Stream // a change stream
	uses
)

const multiplexedVariable = "GOOGLE_CLOUD_SPANNER_MULTIPLEXED_SESSIONS"

// chooseSessions applies multiplexed_sessions or, if it is not set, the
// variables that Google's clients read.
func (p *Pool) chooseSessions() error {
	choose := func(these ...Use) {
		p.useRegular(these...)
		p.regular.min = *p.cfg.MinSessions
	}
	if chosen := p.cfg.MultiplexedSessions; chosen != nil {
		if !*chosen {
			choose(allUses...)
		}
		return nil
	}
	for _, variable := range []struct {
		name string
		uses []Use
	}{
		{multiplexedVariable, allUses},
		{multiplexedVariable + "_FOR_RW", []Use{ReadWrite}},
		{multiplexedVariable + "_PARTITIONED_OPS", []Use{Partitioned}},
	} {
		switch value := strings.TrimSpace(os.Getenv(variable.name)); strings.ToLower(value) {
		case "", "true", "t", "1", "on", "yes":
		case "false", "f", "0", "off", "no":
			choose(variable.uses...)
		default:
			return errmap.New(errmap.ErrInvalid, "%s is %q: want true or false", variable.name, value)
		}
	}
	return nil
}

var allUses = []Use{Read, ReadWrite, Partitioned, Stream}

func (p *Pool) useRegular(these ...Use) {
	for _, use := range these {
		p.needsRegular[use].Store(true)
	}
}
