package spandreltest

import (
	"context"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/spandrel/spandrel/internal/fake/endpoint"
)

// A Fault is something that goes wrong with a call, and which calls it is for.
// Its methods return a changed copy:
//
//	proxy.Inject(spandreltest.LoseReply().On("Commit").Times(2))
//
// Unless they say otherwise, it strikes the next call that it can, once, before
// the call takes effect.
type Fault struct {
	// effect makes it happen. Its error ends the call, and nil lets it go on.
	effect func(*exchange, *strike) error
	// possible says whether it can happen to a call. Nil means to any.
	possible func(x *exchange, applied bool) bool

	applied bool // the call takes effect first
	replies int  // and this many replies get through

	methods []string
	sql     string
	skip    int
	times   int // zero means once; negative, without end
}

// On limits the fault to calls of these gRPC methods, such as "Commit",
// "ExecuteStreamingSql" or "UpdateDatabaseDdl".
func (f Fault) On(methods ...string) Fault { f.methods = methods; return f }

// Matching limits the fault to calls whose SQL contains text.
func (f Fault) Matching(text string) Fault { f.sql = text; return f }

// Nth starts at the nth call that the fault is for, counting from 1.
func (f Fault) Nth(n int) Fault { f.skip = n - 1; return f }

// Times strikes n calls in a row, and at least one.
func (f Fault) Times(n int) Fault { f.times = max(n, 1); return f }

// Always strikes every call until [Injection.Stop].
func (f Fault) Always() Fault { f.times = -1; return f }

// After lets the call take effect, and n of its replies through, before the
// fault strikes. It strikes ahead of the final reply at the latest, so After(0)
// is the moment between applying a call and answering it.
func (f Fault) After(n int) Fault { f.applied, f.replies = true, n; return f }

var errLost = status.Error(codes.Unavailable, "spandreltest: the connection was interrupted")

// Fail ends the call with err, which should be a gRPC status error.
func Fail(err error) Fault {
	return Fault{effect: func(*exchange, *strike) error { return err }}
}

// LoseRequest ends the call with UNAVAILABLE before it takes effect.
func LoseRequest() Fault { return Fail(errLost) }

// LoseReply ends the call with UNAVAILABLE after it has taken effect. For
// another error, use Fail(err).After(0).
func LoseReply() Fault { return Fail(errLost).After(0) }

// ResetStream lets the call take effect and n replies through, and then ends it
// with the INTERNAL error of a reset HTTP/2 stream. It strikes unary calls too.
func ResetStream(n int) Fault { return Fail(endpoint.ErrReset).After(n) }

// Overload refuses the call with RESOURCE_EXHAUSTED and a RetryInfo detail that
// asks the client to wait.
func Overload(wait time.Duration) Fault {
	return Fail(endpoint.RetryAfter(codes.ResourceExhausted, "spandreltest: the server is overloaded", wait))
}

// Stall holds the call until [Injection.Stop] lets it go on, or until it ends.
func Stall() Fault {
	return Fault{effect: func(x *exchange, s *strike) error { return x.Await(s.injection.stopped) }}
}

// Delay holds the call for d, or until it ends.
func Delay(d time.Duration) Fault {
	return Fault{effect: func(x *exchange, _ *strike) error {
		timer, cancel := context.WithTimeout(context.Background(), d)
		defer cancel()
		return x.Await(timer.Done())
	}}
}

// CutConnection closes the call's connection, which breaks every call on it.
func CutConnection() Fault {
	return Fault{effect: func(x *exchange, _ *strike) error {
		x.CutConn()
		return errLost
	}}
}

// DeleteSession deletes the call's session and rolls back its transactions. The
// call gets NOT_FOUND; but once it has taken effect it gets UNAVAILABLE, and the
// loss shows on the next. So DeleteSession().After(0).On("Commit") leaves a
// client with no way to learn that it committed.
func DeleteSession() Fault {
	return Fault{
		possible: func(x *exchange, _ bool) bool { return x.multiplexed || x.regular },
		effect: func(x *exchange, s *strike) error {
			x.proxy.deleteSession(x.Session())
			if s.applied {
				return errLost
			}
			return endpoint.SessionNotFound(x.Session())
		},
	}
}

// Abort rolls back the call's transaction and answers ABORTED. It strikes only
// where Spanner could: a call other than Rollback, in a read/write or
// partitioned DML transaction that has not committed.
func Abort() Fault {
	return Fault{
		possible: func(x *exchange, applied bool) bool {
			if !x.mode.writes() || x.Method == "Rollback" || applied && (x.Method == "Commit" || x.mode == partitioned) {
				return false
			}
			return x.id == nil || x.transactionIs(func(t *transaction) bool { return t.ended == nil })
		},
		effect: func(x *exchange, _ *strike) error {
			t := x.began
			if x.id != nil {
				t, _ = x.proxy.transactions.find(x.id)
			}
			if t != nil && !x.proxy.transactions.abort(t) && x.Method == "Commit" {
				return nil // another attempt at this Commit got there first
			}
			return errAborted
		},
	}
}

// RetryCommit answers a Commit on a multiplexed session with a new precommit
// token instead of a timestamp, which means that the client must ask again.
// It strikes a transaction once at most.
func RetryCommit() Fault {
	return Fault{
		possible: func(x *exchange, applied bool) bool {
			return x.Method == "Commit" && x.multiplexed && !applied &&
				x.transactionIs(func(t *transaction) bool { return t.ended == nil && t.retry == nil })
		},
		effect: func(x *exchange, _ *strike) error {
			x.retryCommit = true
			return nil
		},
	}
}

// transactionIs reports whether the call names a transaction that passes test.
func (x *exchange) transactionIs(test func(*transaction) bool) bool {
	t, ok := x.proxy.transactions.find(x.id)
	if !ok {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return test(t)
}

// everyFault is what InjectRandom draws from by default.
func everyFault() []Fault {
	const brief = 5 * time.Millisecond
	return []Fault{
		LoseRequest(), LoseReply(), ResetStream(0), ResetStream(3), LoseReply().After(2),
		Overload(brief), Delay(brief), Delay(brief).After(0),
		Abort(), Abort().After(2), RetryCommit(),
		DeleteSession(), DeleteSession().After(0), CutConnection(), CutConnection().After(2),
	}
}
