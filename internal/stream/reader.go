package stream

import (
	"context"
	"errors"
	"io"

	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/rpc"
	"github.com/spandrel/spandrel/internal/wire"
)

// A Reader yields the rows of one result. It is not safe for concurrent use.
type Reader struct {
	feed    feed
	columns *Columns
	row     []wire.Cell

	current *message
	values  []byte // what is left of current
	chunked bool   // the last of values continues
	// spent holds the other buffers that the row in hand refers to.
	spent queue
	// raw is the encoding of the row in hand, or nil if it spans messages.
	raw     []byte
	scratch []byte
}

var (
	errTruncated = errmap.New(errmap.ErrInternal, "malformed reply from Spanner: the result ends inside a row")
	errClosed    = errmap.New(errmap.ErrPrecondition, "the result is closed")
)

// Open starts the call and waits for its first released message, so that a bad
// query fails here. After an error the Reader needs no Close.
func (r *Reader) Open(ctx context.Context, options Options) (err error) {
	*r = Reader{feed: feed{Options: options, ctx: ctx}}
	switch err = r.advance(); {
	case errors.Is(err, io.EOF), err == nil && !r.current.HasMetadata:
		err = wire.ErrMalformed
	case err == nil:
		r.columns, err = ColumnsOf(r.current.RowType)
	}
	if err != nil {
		r.Close()
		return err
	}
	r.row = make([]wire.Cell, len(r.columns.Names))
	return nil
}

// Static returns a Reader over rows that were gathered from Raw.
func Static(columns *Columns, rows []byte) *Reader {
	return &Reader{feed: feed{err: io.EOF}, columns: columns, row: make([]wire.Cell, len(columns.Names)), values: rows}
}

// Columns describes the rows.
func (r *Reader) Columns() *Columns { return r.columns }

// Next returns the next row, or io.EOF. The cells are valid until the next
// call of Next or Close.
func (r *Reader) Next() ([]wire.Cell, error) {
	if r.spent.first != nil {
		r.spent.recycle()
	}
	for len(r.values) == 0 {
		if err := r.advance(); err != nil {
			return nil, err
		}
		r.spent.recycle()
	}
	if len(r.row) == 0 {
		return nil, wire.ErrMalformed
	}
	values, whole := r.values, true
	r.raw = values
	for i := range r.row {
		var err error
		if len(values) == 0 {
			if values, err = r.more(); err != nil {
				return nil, err
			}
			whole = false
		}
		if values, err = r.row[i].NextValue(values); err != nil {
			return nil, err
		}
		if len(values) == 0 && r.chunked {
			if values, err = r.join(&r.row[i]); err != nil {
				return nil, err
			}
			whole = false
		}
	}
	r.values = values
	if r.raw = r.raw[:max(len(r.raw)-len(values), 0)]; !whole {
		r.raw = nil
	}
	return r.row, nil
}

// advance moves to the next message.
func (r *Reader) advance() error {
	r.values = nil
	m, err := r.feed.next()
	if err != nil {
		return err
	}
	if r.current != nil {
		r.spent.push(r.current)
	}
	r.current, r.values, r.chunked = m, m.Values, m.Chunked
	return nil
}

// more returns the next values of a row that has begun.
func (r *Reader) more() ([]byte, error) {
	for {
		if err := r.advance(); errors.Is(err, io.EOF) {
			r.feed.err = errTruncated
			return nil, errTruncated
		} else if err != nil || len(r.values) > 0 {
			return r.values, err
		}
	}
}

// join completes a chunked cell from the messages that follow.
func (r *Reader) join(cell *wire.Cell) (values []byte, err error) {
	pieces := []wire.Cell{*cell}
	for len(values) == 0 && r.chunked {
		if values, err = r.more(); err != nil {
			return nil, err
		}
		if values, err = cell.NextValue(values); err != nil {
			return nil, err
		}
		pieces = append(pieces, *cell)
	}
	m := newMessage()
	r.spent.push(m)
	if m.buffer, err = wire.Merge(m.buffer[:0], wire.ValueField, pieces); err != nil {
		return nil, err
	}
	_, err = cell.NextValue(m.buffer)
	return values, err
}

// Raw returns the encoding of the row in hand, which does not depend on how
// the result was split. It is valid as long as the row.
func (r *Reader) Raw() []byte {
	if r.raw == nil {
		r.scratch = r.scratch[:0]
		for _, cell := range r.row {
			r.scratch = cell.AppendAs(r.scratch, wire.ValueField)
		}
		r.raw = r.scratch
	}
	return r.raw
}

// Gather appends the remaining rows to b, for Static, and counts them.
func (r *Reader) Gather(b []byte) (_ []byte, rows int64, err error) {
	for ; ; rows++ {
		if _, err := r.Next(); errors.Is(err, io.EOF) {
			return b, rows, nil
		} else if err != nil {
			return nil, 0, err
		}
		b = append(b, r.Raw()...)
	}
}

// Complete reports whether the whole result has arrived.
func (r *Reader) Complete() bool { return errors.Is(r.feed.err, io.EOF) }

// Stats returns the encoded ResultSetStats, which come last.
func (r *Reader) Stats() []byte { return r.feed.stats }

// Call returns the state of the call.
func (r *Reader) Call() *rpc.Call { return &r.feed.Call }

// Stop ends the call. The row in hand stays valid, and the rows that were
// released can still be read; after them, Next fails with cause.
func (r *Reader) Stop(cause error) { r.feed.stop(cause) }

// Close ends the call and gives up the buffers.
func (r *Reader) Close() {
	r.Stop(errClosed)
	if r.current != nil {
		r.spent.push(r.current)
	}
	r.spent.take(&r.feed.released)
	r.spent.recycle()
	r.current, r.values, r.raw, r.row, r.scratch = nil, nil, nil, nil, nil
}
