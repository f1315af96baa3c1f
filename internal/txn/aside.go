package txn

import (
	"context"
	"time"

	"cloud.google.com/go/spanner/apiv1/spannerpb"

	"github.com/spandrel/spandrel/internal/rpc"
	"github.com/spandrel/spandrel/internal/stream"
	"github.com/spandrel/spandrel/internal/wire"
)

// Aside runs a small query outside the transaction. It is for the information
// schema, which a read/write transaction cannot read.
func (t *Txn) Aside(ctx context.Context, s wire.Statement) (rows *stream.Reader, err error) {
	err = t.aside(ctx, s, func(host *Txn, request wire.Execute) error {
		reader, err := host.openFixed(ctx, request)
		if err != nil {
			return err
		}
		defer reader.Close()
		gathered, _, err := reader.Gather(nil)
		rows = stream.Static(reader.Columns(), gathered)
		return err
	})
	return rows, err
}

// DescribeAside plans a query outside the transaction, where no column is
// hidden by a pending commit timestamp.
func (t *Txn) DescribeAside(ctx context.Context, s wire.Statement) (d Description, err error) {
	err = t.aside(ctx, s, func(host *Txn, request wire.Execute) error {
		request.Mode = spannerpb.ExecuteSqlRequest_PLAN
		h, err := host.invoke(ctx, t.env.Pool.Client().Call(rpc.Method{Name: spannerpb.Spanner_ExecuteSql_FullMethodName}), &request)
		if err == nil {
			d, err = description(&h)
		}
		return err
	})
	return d, err
}

// borrowPatience bounds the wait for a second session, which could deadlock.
const borrowPatience = time.Second

// aside calls send with a single-use request. A regular session runs one
// transaction at a time, so if it is busy and no other is to be had, the
// attempt makes way and is replayed later.
func (t *Txn) aside(ctx context.Context, s wire.Statement, send func(host *Txn, request wire.Execute) error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.waiting(true)
	defer t.waiting(false)
	if t.id != nil && !t.lease.Multiplexed() {
		other := New(t.env, Options{})
		defer other.Rollback(ctx)
		patience, cancel := context.WithTimeout(ctx, borrowPatience)
		defer cancel()
		if other.acquire(patience) == nil {
			return other.aside(ctx, s, send)
		}
		t.abandon()
	}
	for {
		if err := t.acquire(ctx); err != nil {
			return err
		}
		if !t.rolledBack(ctx) {
			return rpc.Ended(ctx, nil)
		}
		err := send(t, wire.Execute{Session: t.lease.Session(), Selector: wire.Selector{SingleUse: strongRead}, Statement: s})
		if err == nil {
			return nil
		}
		if err := t.recover(ctx, err); err != nil {
			return err
		}
	}
}
