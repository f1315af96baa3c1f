package txn

import (
	"bytes"
	"context"
	"errors"
	"time"

	"cloud.google.com/go/spanner/apiv1/spannerpb"

	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/rpc"
	"github.com/spandrel/spandrel/internal/wire"
)

// An attempt is one transaction on the server.
type attempt struct {
	id    []byte // nil until a reply names it
	seqno int64

	token         []byte // the precommit token with the highest sequence number
	tokenSequence int32
	// succeeded says that a statement has run to its end, and so has brought a
	// token if the server issues them.
	succeeded bool
	// sealed says that a statement was sent as the last, so only Commit may follow.
	sealed bool
}

func (t *Txn) call(method string) rpc.Call {
	return t.env.Pool.Client().Call(rpc.Method{Name: method, Leader: t.options.writes()})
}

// selector names the attempt, or asks the statement that carries it to begin one.
func (t *Txn) selector() wire.Selector {
	switch {
	case t.id != nil:
		return wire.Selector{ID: t.id}
	case t.options.Mode == SingleUse:
		return wire.Selector{SingleUse: t.encodeOptions()}
	}
	return wire.Selector{Begin: t.encodeOptions()}
}

// observe takes the id and the token that a reply may carry.
func (t *Txn) observe(h *wire.Header) error {
	if h.Transaction != nil {
		if err := t.observeTransaction(h.Transaction); err != nil {
			return err
		}
	}
	return t.observeToken(h.Token)
}

func (t *Txn) observeTransaction(encoded []byte) error {
	var begun wire.Transaction
	if err := begun.Parse(encoded); err != nil {
		return err
	}
	if t.id == nil && len(begun.ID) > 0 && t.options.Mode != SingleUse {
		t.id = bytes.Clone(begun.ID)
	}
	// A single-use query that starts over reads at a new moment.
	if t.readTimestamp.IsZero() || t.options.Mode == SingleUse && !begun.ReadTimestamp.IsZero() {
		t.readTimestamp = begun.ReadTimestamp
	}
	return t.observeToken(begun.Token)
}

func (t *Txn) observeToken(token []byte) error {
	if token == nil {
		return nil
	}
	n, err := wire.TokenSequence(token)
	if err == nil && (t.token == nil || n > t.tokenSequence) {
		t.token, t.tokenSequence = append(t.token[:0], token...), n
	}
	return err
}

var errNoID = errmap.New(errmap.ErrInternal, "malformed reply from Spanner: it does not name the transaction that it began")

// checkBegun fails if a statement succeeded outside any known transaction.
func (t *Txn) checkBegun() error {
	if t.id == nil && t.options.Mode != SingleUse {
		return errNoID
	}
	return nil
}

// begin starts the attempt with a call of its own.
func (t *Txn) begin(ctx context.Context, mutationKey []byte) error {
	request := wire.Begin{
		Session:     t.lease.Session(),
		Transaction: t.encodeOptions(),
		Options:     wire.RequestOptions{TransactionTag: t.options.Tag},
		MutationKey: mutationKey,
	}
	var reply rpc.Bytes
	call := t.call(spannerpb.Spanner_BeginTransaction_FullMethodName)
	if err := call.Invoke(ctx, &t.lease, &request, &reply); err != nil {
		return err
	}
	if err := t.observeTransaction(reply); err != nil {
		return err
	}
	return t.checkBegun()
}

// errDropped stops the streams of an attempt that has ended.
var errDropped = errors.New("attempt ended")

// drop forgets the attempt, which the server has ended or been told to.
func (t *Txn) drop() {
	for _, rows := range t.open {
		rows.reader.Stop(errDropped)
	}
	t.attempt, t.stale = attempt{}, true
}

// rollbackTimeout is short because Spanner aborts an idle transaction after
// about ten seconds anyway.
const rollbackTimeout = 10 * time.Second

// abandon starts rolling back the attempt, and forgets it.
func (t *Txn) abandon() {
	id := t.id
	t.drop()
	if id == nil || t.options.Mode != ReadWrite {
		return
	}
	request := &spannerpb.RollbackRequest{Session: t.lease.Session(), TransactionId: id}
	call, done := t.call(spannerpb.Spanner_Rollback_FullMethodName), make(chan struct{})
	t.rollingBack = done
	t.env.cleanUp(func() {
		defer close(done)
		ctx, cancel := context.WithTimeout(context.Background(), rollbackTimeout)
		defer cancel()
		// Whatever the reply, an attempt that gets no Commit stores nothing.
		_ = call.Invoke(ctx, &t.lease, request, new(rpc.Bytes))
	})
}

// rolledBack waits for the last abandoned attempt, unless ctx ends first.
func (t *Txn) rolledBack(ctx context.Context) bool {
	if t.rollingBack != nil {
		select {
		case <-t.rollingBack:
			t.rollingBack = nil
		case <-ctx.Done():
			return false
		}
	}
	return true
}
