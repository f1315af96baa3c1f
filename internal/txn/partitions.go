package txn

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"golang.org/x/sync/errgroup"

	"github.com/spandrel/spandrel/internal/rpc"
	"github.com/spandrel/spandrel/internal/stream"
	"github.com/spandrel/spandrel/internal/wire"
)

// PartitionOptions say how to run a partitioned query.
type PartitionOptions struct {
	MaxPartitions int // a hint; zero leaves it to Spanner
	Parallelism   int
	DataBoost     bool
}

// Partitions is the result of a partitioned query: the rows of all its
// partitions, read in parallel, in no order.
type Partitions struct {
	txn     *Txn
	columns *stream.Columns
	current *stream.Reader

	// blocks carries runs of rows from the workers. It is closed when they have
	// all ended, and err is set by then.
	blocks  chan *stream.Reader
	err     error
	cancel  context.CancelCauseFunc
	workers sync.WaitGroup
}

// blockSize is about how much a worker hands over at a time.
const blockSize = 256 << 10

// QueryPartitioned runs a query of a read-only transaction as partitions. They
// belong to its session, so losing that is an error once rows are on their way.
func (t *Txn) QueryPartitioned(ctx context.Context, s *Statement, options PartitionOptions) (p *Partitions, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	err = t.run(ctx, func() (err error) {
		p, err = t.partition(ctx, s, options)
		return err
	})
	return p, err
}

func (t *Txn) partition(ctx context.Context, s *Statement, options PartitionOptions) (*Partitions, error) {
	if t.id == nil {
		if err := t.begin(ctx, nil); err != nil {
			return nil, err
		}
	}
	division := wire.Execute{Session: t.lease.Session(), Selector: t.selector(), Statement: s.Statement, Rare: marshal(
		&spannerpb.PartitionQueryRequest{PartitionOptions: &spannerpb.PartitionOptions{MaxPartitions: int64(options.MaxPartitions)}})}
	var reply spannerpb.PartitionResponse
	call := t.call(spannerpb.Spanner_PartitionQuery_FullMethodName)
	if err := call.Invoke(ctx, &t.lease, &division, &reply); err != nil {
		return nil, err
	}

	request := t.request(s, 0)
	request.Rare = slices.Concat(request.Rare, marshal(&spannerpb.ExecuteSqlRequest{DataBoostEnabled: options.DataBoost}))
	ctx, cancel := context.WithCancelCause(ctx)
	p := &Partitions{txn: t, blocks: make(chan *stream.Reader), cancel: cancel}
	p.workers.Go(func() {
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(options.Parallelism)
		for _, partition := range reply.GetPartitions() {
			request := request
			request.PartitionToken = partition.GetPartitionToken()
			group.Go(func() error { return p.read(ctx, request) })
		}
		p.err = group.Wait()
		close(p.blocks)
	})

	// The first block, even an empty one, tells the columns.
	first, ok := <-p.blocks
	if !ok {
		if cancel(nil); p.err != nil {
			return nil, p.err
		}
		first = stream.Static(&stream.Columns{}, nil)
	}
	p.current, p.columns = first, first.Columns()
	t.partitioned = append(t.partitioned, p)
	return p, nil
}

func (p *Partitions) read(ctx context.Context, request wire.Execute) error {
	reader, err := p.txn.openFixed(ctx, request)
	if err != nil {
		return err
	}
	defer reader.Close()
	for done := false; !done; {
		var block []byte
		for len(block) < blockSize && !done {
			if _, err := reader.Next(); errors.Is(err, io.EOF) {
				done = true
			} else if err != nil {
				return err
			} else {
				block = append(block, reader.Raw()...)
			}
		}
		select {
		case p.blocks <- stream.Static(reader.Columns(), block):
		case <-ctx.Done():
			return rpc.Ended(ctx, nil)
		}
	}
	return nil
}

// Columns describes the rows.
func (p *Partitions) Columns() *stream.Columns { return p.columns }

// Next returns the next row, or io.EOF.
func (p *Partitions) Next() ([]wire.Cell, error) {
	for {
		p.txn.lease.Touch()
		if row, err := p.current.Next(); !errors.Is(err, io.EOF) {
			return row, err
		}
		next, ok := <-p.blocks
		switch {
		case ok && !next.Columns().Equal(p.columns):
			return nil, wire.ErrMalformed
		case ok:
			p.current = next
		case p.err != nil:
			return nil, p.err
		default:
			return nil, io.EOF
		}
	}
}

func (p *Partitions) stop(cause error) {
	p.cancel(cause)
	p.workers.Wait()
}

// Close stops the partitions that are still running.
func (p *Partitions) Close() {
	p.stop(errEnded)
	t := p.txn
	t.mu.Lock()
	defer t.mu.Unlock()
	t.partitioned = slices.DeleteFunc(t.partitioned, func(other *Partitions) bool { return other == p })
}

// A fixedRead is a read whose replies tell the transaction nothing, so that it
// can run without the transaction's lock.
type fixedRead struct{ request wire.Execute }

func (f *fixedRead) Request(token []byte) rpc.Request {
	f.request.ResumeToken = token
	return &f.request
}

func (*fixedRead) Observe(*wire.Header) error { return nil }
func (*fixedRead) Waiting(bool)               {}

func (t *Txn) openFixed(ctx context.Context, request wire.Execute) (*stream.Reader, error) {
	reader := new(stream.Reader)
	return reader, reader.Open(ctx, stream.Options{
		Call:   t.env.Pool.Client().Call(rpc.Method{Name: spannerpb.Spanner_ExecuteStreamingSql_FullMethodName}),
		Router: &t.lease,
		Source: &fixedRead{request},
	})
}
