package spandreltest

import (
	"bytes"
	"fmt"
	"sync"
	"sync/atomic"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	// Read-only transactions and orphans are never ended by their client, so
	// the least recently used one ends when there are more than this.
	maxOpen = 4096
	// This many ended transactions can still answer a repeated Commit.
	maxEnded = 32768
)

var (
	errAborted = status.Error(codes.Aborted, "Transaction was aborted.")
	errEnded   = status.Error(codes.FailedPrecondition, "This transaction has already been committed or rolled back.")
	errUnknown = status.Error(codes.NotFound, "Transaction not found.")
)

// A mode is a kind of transaction. It also starts the transaction's id.
type mode string

const (
	noMode      mode = ""
	readOnly    mode = "ro"
	readWrite   mode = "rw"
	partitioned mode = "pdml"
)

func modeOf(options *spannerpb.TransactionOptions) mode {
	switch {
	case options.GetReadWrite() != nil:
		return readWrite
	case options.GetPartitionedDml() != nil:
		return partitioned
	}
	return readOnly
}

func modeOfID(id []byte) mode {
	prefix, _, _ := bytes.Cut(id, []byte("-"))
	if m := mode(prefix); m == readOnly || m == readWrite || m == partitioned {
		return m
	}
	return noMode
}

func (m mode) writes() bool { return m == readWrite || m == partitioned }

// A transaction is the proxy's record of one, from its beginning until it is
// among the oldest that have ended.
type transaction struct {
	id          []byte // nil if it is single-use
	mode        mode
	session     string // as the client knows it
	multiplexed bool
	tag         string
	// displaced is set once a newer transaction has its regular session.
	displaced atomic.Bool

	// mu guards the rest. It is held during a call to the emulator, so the
	// calls of one transaction run one at a time.
	mu sync.Mutex
	// ended is nil while it is open, and then the error for further calls.
	ended           error
	emulatorSession string
	emulatorID      []byte

	dml         map[int64]*result // by seqno
	seqno       int64             // the highest so far
	final       *fingerprint      // of the statement marked as the last
	mutationKey *spannerpb.Mutation
	// Precommit tokens are numbered from 1. The client must hold the required
	// one or a later one; tokens of queries it may have cancelled unseen.
	lastToken, requiredToken int32

	retry  *commitRetry
	commit *commitRecord
}

// issueToken returns the next precommit token, or nil where there are none.
func (t *transaction) issueToken() *spannerpb.MultiplexedSessionPrecommitToken {
	if !t.multiplexed || t.mode != readWrite {
		return nil
	}
	t.lastToken++
	return t.token(t.lastToken)
}

func (t *transaction) token(n int32) *spannerpb.MultiplexedSessionPrecommitToken {
	return &spannerpb.MultiplexedSessionPrecommitToken{PrecommitToken: fmt.Appendf(nil, "%s/%d", t.id, n), SeqNum: n}
}

// usable returns the error for a statement in t, if it cannot have one.
func (t *transaction) usable() error {
	if t.displaced.Load() && status.Code(t.ended) != codes.Aborted {
		return errTwoTransactions
	}
	return t.ended
}

// transactions is the table of a proxy's transactions. Nobody waits for a
// transaction's lock while holding the table's, or another transaction's.
type transactions struct {
	backend *backend
	serial  atomic.Int64

	open, ended *recent[string, *transaction] // by id

	mu      sync.Mutex
	holders map[string]holder // by the name of a regular session
}

// A holder is the latest transaction of a regular session, and the call that began it.
type holder struct {
	*transaction
	began *exchange
}

func newTransactions(b *backend) *transactions {
	return &transactions{
		backend: b,
		open:    newRecent[string, *transaction](2*maxOpen, nil), // begin does the evicting
		ended:   newRecent[string, *transaction](maxEnded, nil),
		holders: map[string]holder{},
	}
}

// begin starts the transaction that x asks for, and lends it an emulator
// session. It returns the transaction locked.
func (ts *transactions) begin(x *exchange, singleUse bool) (*transaction, error) {
	t := &transaction{mode: x.mode, session: x.Session(), multiplexed: x.multiplexed, tag: x.requestOptions().GetTransactionTag()}
	if !t.multiplexed {
		if err := ts.hold(t, x); err != nil {
			return nil, err
		}
	}
	if ts.open.Len() >= maxOpen {
		if _, oldest, ok := ts.open.GetOldest(); ok {
			ts.abort(oldest)
		}
	}
	session, err := ts.backend.borrow(databaseOf(t.session))
	if err != nil {
		return nil, err
	}
	t.mu.Lock()
	t.emulatorSession = session
	if !singleUse {
		t.id = fmt.Appendf(nil, "%s-%d", t.mode, ts.serial.Add(1))
		ts.open.Add(string(t.id), t)
		x.began = t
	}
	return t, nil
}

// hold gives a regular session to t and ends its earlier transaction, as
// Spanner does. That alone breaks no rule, for the client may have been unable
// to roll back. It does if the client goes on with the earlier one, or is still
// waiting for it to start.
func (ts *transactions) hold(t *transaction, x *exchange) error {
	ts.mu.Lock()
	earlier, ok := ts.holders[t.session]
	// A call that the client has given up must not displace its successor.
	err := x.abandoned()
	if err == nil && ok && earlier.began.Conn == x.Conn && !earlier.began.answered.Load() && earlier.began.abandoned() == nil {
		err = errTwoTransactions
	}
	if err == nil {
		ts.holders[t.session] = holder{t, x}
	}
	ts.mu.Unlock()
	if err == nil && ok {
		earlier.displaced.Store(true)
		ts.endIfOpen(earlier.transaction, errEnded)
	}
	return err
}

func (ts *transactions) find(id []byte) (*transaction, bool) {
	if t, ok := ts.open.Get(string(id)); ok {
		return t, true
	}
	return ts.ended.Get(string(id))
}

// end closes t, which the caller has locked, and takes back its emulator session.
func (ts *transactions) end(t *transaction, reason error) {
	if t.mode == readWrite && t.emulatorID != nil && !t.commit.succeeded() {
		// If this fails, the next transaction on the session ends it.
		_, _ = ts.backend.client.Rollback(ts.backend.ctx, &spannerpb.RollbackRequest{Session: t.emulatorSession, TransactionId: t.emulatorID})
	}
	ts.backend.giveBack(t.emulatorSession)
	t.ended, t.emulatorSession, t.emulatorID = reason, "", nil
	t.dml, t.mutationKey, t.retry = nil, nil, nil
	ts.ended.Add(string(t.id), t)
	ts.open.Remove(string(t.id))
}

func (ts *transactions) endIfOpen(t *transaction, reason error) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	open := t.id != nil && t.ended == nil
	if open {
		ts.end(t, reason)
	}
	return open
}

// abort ends t behind its client's back, and reports whether it was open.
func (ts *transactions) abort(t *transaction) bool {
	if !t.mode.writes() {
		return ts.endIfOpen(t, errUnknown)
	}
	return ts.endIfOpen(t, errAborted)
}

func (ts *transactions) abortAll() {
	for _, t := range ts.open.Values() {
		if t.mode == readWrite {
			ts.abort(t)
		}
	}
}

func (ts *transactions) dropSession(name string) {
	ts.mu.Lock()
	delete(ts.holders, name)
	ts.mu.Unlock()
	for _, t := range ts.open.Values() {
		if t.session == name {
			ts.abort(t)
		}
	}
}
