package spandreltest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	// resumableWeight bounds the results that are kept for resumption.
	resumableWeight = 16 << 20
	// lookAhead is how long a reply waits to learn whether it is the last. A
	// change stream's replies must not wait for the next one.
	lookAhead = 100 * time.Millisecond
)

// A result is the answer to one statement, ready to be sent more than once.
type result struct {
	*spool
	number      int64
	transaction *transaction
	request     fingerprint
	requestID   string
	singleUse   fingerprint // of the options, if the transaction is single-use

	// Precommit tokens for the first and the final reply.
	firstToken, finalToken *spannerpb.MultiplexedSessionPrecommitToken
	wrote                  bool        // it is DML that ran
	delivered              atomic.Bool // its final reply has been sent

	// These are guarded by the lock of results.
	readers, charged int
}

// A position in a result is the reply of the emulator, and the piece of it,
// that is to be sent next.
type position struct{ reply, piece int }

const tokenFormat = "result %d reply %d piece %d"

// results keeps the latest results that a client may want to resume. That
// includes those sent in full: their end may have been lost with a connection.
type results struct {
	serial atomic.Int64

	mu     sync.Mutex
	kept   *recent[int64, *result]
	weight int
}

func newResults() *results {
	rs := &results{}
	rs.kept = newRecent(math.MaxInt, func(_ int64, r *result) {
		rs.weight -= r.charged
		if r.charged = 0; r.readers == 0 {
			r.cancel()
		}
	})
	return rs
}

func (rs *results) create(x *exchange, t *transaction, request fingerprint) *result {
	r := &result{number: rs.serial.Add(1), transaction: t, request: request, requestID: x.requestID()}
	if t.id == nil {
		r.singleUse = fingerprintOf(x.options)
	}
	return r
}

// keep makes r the most recent result, and changes its count of readers.
func (rs *results) keep(r *result, readers int) {
	weight := r.weight()
	rs.mu.Lock()
	defer rs.mu.Unlock()
	r.readers += readers
	rs.weight, r.charged = rs.weight+weight-r.charged, weight
	rs.kept.Add(r.number, r)
	for rs.weight > resumableWeight && rs.kept.Len() > 1 {
		rs.kept.RemoveOldest()
	}
}

func (x *exchange) resume(token []byte, request fingerprint) error {
	var number int64
	var from position
	if _, err := fmt.Sscanf(string(token), tokenFormat, &number, &from.reply, &from.piece); err != nil || from.reply < 0 || from.piece < 0 {
		return broke("the resume_token %q is not one that the server sent", token)
	}
	r, ok := x.proxy.results.kept.Get(number)
	if !ok {
		return status.Error(codes.FailedPrecondition, "spandreltest: the proxy no longer has the result to resume; too many others have passed since")
	}
	t := r.transaction
	switch {
	case r.request != request, t.id == nil && r.singleUse != fingerprintOf(x.options):
		return broke("a resumed request must not change, apart from its resume_token")
	case string(x.id) != string(t.id) || x.Selector().GetBegin() != nil:
		return broke("a resumed request must name the transaction of the first by its id")
	case !r.wrote && !sameRequest(r.requestID, x.requestID()): // a resend of DML shares its result
		return broke("a resume raises only the attempt in the request id, but %s follows %s", x.requestID(), r.requestID)
	}
	t.mu.Lock()
	err := t.usable()
	t.mu.Unlock()
	if err != nil {
		return cmp.Or(x.abandoned(), err)
	}
	return x.deliver(r, from)
}

// deliver sends a result from a position on.
func (x *exchange) deliver(r *result, from position) error {
	if _, ok := x.NewReply().(*spannerpb.PartialResultSet); ok {
		return x.stream(r, from)
	}
	if err := r.wait(); err != nil {
		return err
	}
	token := cmp.Or(r.finalToken, r.firstToken)
	for i := 0; ; i++ {
		reply := x.NewReply()
		if err := r.read(x.Context(), i, reply); err != nil {
			return ignoreEOF(err)
		}
		switch reply := reply.(type) {
		case *spannerpb.ResultSet:
			reply.PrecommitToken = token
		case *spannerpb.ExecuteBatchDmlResponse:
			reply.PrecommitToken = token
		}
		if err := x.send(reply, r.endsWith(x.Context(), i), func() { r.delivered.Store(true) }); err != nil {
			return err
		}
	}
}

// stream sends a result with what the emulator leaves out: resume tokens,
// precommit tokens and the mark on the last message.
func (x *exchange) stream(r *result, from position) error {
	kept := false
	defer func() {
		if kept {
			x.proxy.results.keep(r, -1)
		} else if from == (position{}) {
			r.cancel() // with no token, nobody can come back for the rest
		}
	}()
	var first spannerpb.PartialResultSet
	if err := r.read(x.Context(), 0, &first); err != nil {
		return ignoreEOF(err)
	}
	metadata := first.GetMetadata()

	for at := from; ; at = (position{reply: at.reply + 1}) {
		reply := &spannerpb.PartialResultSet{}
		err := r.read(x.Context(), at.reply, reply)
		if ignoreEOF(err) != nil {
			return err
		}
		// If the end came too late to mark the last reply, an empty one is marked.
		final := err != nil || r.endsWith(x.Context(), at.reply)
		pieces := split(reply, x.proxy.chunkSize)
		for i := at.piece; i < len(pieces); i++ {
			piece := pieces[i]
			if piece.Metadata = nil; x.sent == 0 {
				piece.Metadata, piece.PrecommitToken = metadata, r.firstToken
			}
			piece.Last = final && i == len(pieces)-1
			if piece.Last && r.finalToken != nil {
				piece.PrecommitToken = r.finalToken
			}
			if !piece.Last && !x.proxy.noResumeTokens && (i%2 == 1 || i == len(pieces)-1) {
				next := position{at.reply, i + 1}
				if next.piece == len(pieces) {
					next = position{reply: at.reply + 1}
				}
				piece.ResumeToken = fmt.Appendf(nil, tokenFormat, r.number, next.reply, next.piece)
				if !kept {
					kept = true
					x.proxy.results.keep(r, +1)
				}
			}
			err := x.send(piece, piece.Last, func() { r.delivered.CompareAndSwap(false, piece.Last) })
			if err != nil || piece.Last {
				return err
			}
		}
	}
}

// endsWith reports whether reply i is known to be the last of a successful call.
func (r *result) endsWith(ctx context.Context, i int) bool {
	ctx, cancel := context.WithTimeout(ctx, lookAhead)
	defer cancel()
	return errors.Is(r.await(ctx, i+1), io.EOF)
}

func ignoreEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
