package engine

import (
	"context"
	"iter"

	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/stream"
	"github.com/spandrel/spandrel/internal/value"
	"github.com/spandrel/spandrel/internal/wire"
)

// A Load is rows for one table.
type Load struct {
	Op      wire.Op
	Table   string
	Columns []string
	// Rows may reuse its slice. It and Progress run on the caller's goroutine.
	Rows iter.Seq2[[]value.Arg, error]
	// Parallelism is the most commits in flight. Zero means 4.
	Parallelism int
	// Progress, if set, is told the number of rows stored after each commit.
	Progress func(stored int64)
}

const (
	// Spanner's limits on one commit. Each index adds to the count of cells.
	MaxCommitCells = 80_000
	maxCommitBytes = 100 << 20

	chunkCells         = 20_000
	chunkBytes         = 4 << 20
	defaultParallelism = 4
	// One mutation is sent twice, to begin the transaction, so keep them small.
	mutationRows = 100
)

// Copy stores rows and returns their number. Inside a transaction it keeps all
// of them for the commit, or none. Outside, it commits them in chunks, and
// after the first row any failure is an *errmap.CopyError.
func (c *Conn) Copy(ctx context.Context, load *Load) (int64, error) {
	copier, err := c.PrepareCopy(ctx, load)
	if err != nil {
		return 0, err
	}
	return copier.Run(ctx, func(finish func(*Conn) error) error { return finish(c) })
}

// A Copier is a Copy that has yet to read its rows.
type Copier struct {
	*Load
	db       *Database
	settings *Settings
	columns  *stream.Columns
	tx       *transaction
}

// PrepareCopy does the part of Copy that comes before the rows.
func (c *Conn) PrepareCopy(ctx context.Context, load *Load) (*Copier, error) {
	copier := &Copier{Load: load, db: c.db, tx: c.tx}
	return copier, c.mutate(ctx, "DESCRIBE", func(s *scope) (err error) {
		if len(load.Columns) == 0 {
			return errNoColumns
		}
		copier.settings = s.Settings
		copier.columns, err = c.ColumnTypes(s.ctx, load.Table, load.Columns)
		return err
	})
}

var errCopyOutlived = errmap.New(errmap.ErrTransactionState, "the transaction ended while its rows were being read")

// Run reads the rows, and leaves the connection free meanwhile: their source
// may need it. In a transaction it then calls onConn to get the connection back.
func (p *Copier) Run(ctx context.Context, onConn func(func(*Conn) error) error) (stored int64, err error) {
	ctx, span := p.db.tracer.Start(ctx, "COPY", "")
	defer func() { span.End(err) }()
	if p.tx == nil {
		return (&loader{Copier: p, ctx: ctx, results: make(chan delivery)}).run()
	}
	all, err := p.readAll()
	if err == nil {
		err = onConn(func(c *Conn) error {
			if c.tx != p.tx {
				return errCopyOutlived
			}
			return c.started().Buffer(p.mutations(all))
		})
	}
	if err != nil {
		return 0, err
	}
	return all.End, nil
}

// A chunk is a run of encoded rows.
type chunk struct {
	errmap.RowRange
	encoded []byte
}

func (k *chunk) rows() int { return int(k.End - k.Start) }

func (k *chunk) add(row []value.Arg, columns *stream.Columns) (err error) {
	if k.encoded, err = appendRow(k.encoded, wire.RowField, row, columns); err != nil {
		return errmap.From(err).Explain("row %d", k.End+1)
	}
	k.End++
	return nil
}

// cut takes at most n rows off the front of k.
func (k *chunk) cut(n int) (front chunk) {
	n = min(n, k.rows())
	front.RowRange = errmap.RowRange{Start: k.Start, End: k.Start + int64(n)}
	front.encoded, k.encoded = wire.SplitRows(k.encoded, n)
	k.Start = front.End
	return front
}

func (l *Load) mutations(k chunk) (mutations []wire.Mutation) {
	for k.rows() > 0 {
		part := k.cut(mutationRows)
		mutations = append(mutations, wire.NewWrite(l.Op, l.Table, l.Columns, part.encoded, part.rows()))
	}
	return mutations
}

var errTooLargeForCommit = errmap.New(errmap.ErrLimit, "the rows exceed what one transaction can hold (80,000 values or 100 MiB): load them outside a transaction")

func (p *Copier) readAll() (all chunk, _ error) {
	for row, err := range p.Rows {
		if err == nil {
			err = all.add(row, p.columns)
		}
		if err == nil && (all.rows()*len(row) > MaxCommitCells || len(all.encoded) > maxCommitBytes) {
			err = errTooLargeForCommit
		}
		if err != nil {
			return all, err
		}
	}
	return all, nil
}
