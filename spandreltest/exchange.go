package spandreltest

import (
	"errors"
	"strings"
	"sync/atomic"

	"cloud.google.com/go/spanner/admin/database/apiv1/databasepb"
	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/spandrel/spandrel/internal/fake/endpoint"
)

// An exchange is one call on its way through the proxy.
type exchange struct {
	*endpoint.Call
	proxy *Proxy

	// What the request says of its transaction: the id of one that exists, or
	// the options of a new one.
	id      []byte
	options *spannerpb.TransactionOptions
	mode    mode
	// Neither holds for a session that has been lost.
	multiplexed, regular bool

	began       *transaction // if the call began one that is not single-use
	fault       *strike      // if one is still to come
	retryCommit bool
	sent        int         // replies
	answered    atomic.Bool // the client may have seen a reply or the end
}

func (p *Proxy) serve(c *endpoint.Call) error {
	p.record(c)
	x := newExchange(p, c)
	err := x.run()
	if v, ok := errors.AsType[*violation](err); ok {
		p.report(c, v)
	}
	// Nobody can end a transaction whose id never left the proxy.
	if x.began != nil && x.sent == 0 {
		p.transactions.abort(x.began)
	}
	x.answered.Store(true)
	if c.Method == "ExecuteBatchDml" && status.Code(err) == codes.Aborted {
		return c.Send(&spannerpb.ExecuteBatchDmlResponse{Status: status.Convert(err).Proto()})
	}
	return err
}

func newExchange(p *Proxy, c *endpoint.Call) *exchange {
	x := &exchange{Call: c, proxy: p}
	live, multiplexed := p.sessions.Kind(c.Session())
	x.multiplexed, x.regular = multiplexed, live && !multiplexed
	switch r := c.Request.(type) {
	case *spannerpb.BeginTransactionRequest:
		x.options = r.GetOptions()
	case *spannerpb.CommitRequest:
		x.id, x.options = r.GetTransactionId(), r.GetSingleUseTransaction()
	case *spannerpb.RollbackRequest:
		x.id = r.GetTransactionId()
	case statement:
		selector := r.GetTransaction()
		if x.id, x.options = selector.GetId(), selector.GetBegin(); x.options == nil {
			x.options = selector.GetSingleUse()
		}
	default:
		return x
	}
	if x.mode = modeOf(x.options); x.id != nil {
		x.mode = modeOfID(x.id)
	}
	return x
}

func (x *exchange) run() error {
	if err := x.checkRequest(); err != nil {
		return err
	}
	if x.fault = x.proxy.pickFault(x); x.fault != nil && !x.fault.applied {
		if err := x.strike(); err != nil {
			return err
		}
	}
	err := x.answer()
	if _, broken := errors.AsType[*violation](err); x.fault != nil && !broken && x.abandoned() == nil {
		// The answer is an error, and can be lost like any other.
		if faultErr := x.strike(); faultErr != nil {
			return faultErr
		}
	}
	return err
}

func (x *exchange) answer() error {
	if err := x.abandoned(); err != nil {
		return err
	}
	switch r := x.Request.(type) {
	case *spannerpb.CreateSessionRequest, *spannerpb.BatchCreateSessionsRequest, *spannerpb.ListSessionsRequest,
		*spannerpb.GetSessionRequest, *spannerpb.DeleteSessionRequest:
		return x.answerSessionCall()
	case *databasepb.DropDatabaseRequest:
		x.proxy.backend.forget(r.GetDatabase())
	}
	if !x.isData() {
		return x.forward(x.Request, func() {})
	}
	if _, err := x.proxy.sessions.Use(x.Session()); err != nil {
		return err
	}
	switch r := x.Request.(type) {
	case *spannerpb.BeginTransactionRequest:
		return x.reply(x.begin(r))
	case *spannerpb.CommitRequest:
		if x.id != nil {
			return x.reply(x.commit(r))
		}
	case *spannerpb.RollbackRequest:
		return x.reply(x.rollback())
	case statement:
		return x.statement(r)
	}
	// What is left is a transaction in itself: BatchWrite or a single-use Commit.
	t, err := x.proxy.transactions.begin(x, true)
	if err != nil {
		return err
	}
	t.mu.Unlock()
	return x.forward(t.translate(x.Request), func() { x.proxy.backend.giveBack(t.emulatorSession) })
}

func (x *exchange) answerSessionCall() error {
	if r, ok := x.Request.(interface{ GetDatabase() string }); ok {
		if err := x.proxy.backend.checkDatabase(r.GetDatabase()); err != nil {
			return err
		}
	}
	reply, err := x.proxy.sessions.Answer(x.Call)
	if err == nil && x.Method == "DeleteSession" {
		x.proxy.transactions.dropSession(x.Session())
	}
	return x.reply(reply, err)
}

// forward passes the emulator's replies on unchanged.
func (x *exchange) forward(request proto.Message, done func()) error {
	return x.deliver(&result{spool: x.proxy.backend.start(x.Call, request, func(proto.Message) {}, done)}, position{})
}

func (x *exchange) reply(m proto.Message, err error) error {
	if err != nil {
		return err
	}
	return x.send(m, true, func() {})
}

// send sends a reply unless a fault intervenes; sending runs just before it
// leaves. A fault waits no longer than the final reply, because the client
// would take no notice of it afterwards.
func (x *exchange) send(m proto.Message, final bool, sending func()) error {
	if x.fault != nil && (final || x.sent >= x.fault.replies) {
		if err := x.strike(); err != nil {
			return err
		}
	}
	if err := x.abandoned(); err != nil {
		return err
	}
	sending()
	x.sent++
	x.answered.Store(true)
	return x.Send(m)
}

// abandoned returns an error if the client no longer waits for the call.
func (x *exchange) abandoned() error { return status.FromContextError(x.Context().Err()).Err() }

func (x *exchange) isData() bool { return strings.HasPrefix(x.Path, "/google.spanner.v1.Spanner/") }

func (x *exchange) requestOptions() *spannerpb.RequestOptions {
	if r, ok := x.Request.(interface {
		GetRequestOptions() *spannerpb.RequestOptions
	}); ok {
		return r.GetRequestOptions()
	}
	return nil
}

// lockTransaction returns, locked, the transaction whose id the request has.
func (x *exchange) lockTransaction() (*transaction, error) {
	t, ok := x.proxy.transactions.find(x.id)
	switch {
	case !ok:
		return nil, errUnknown
	case t.session != x.Session():
		return nil, broke("a transaction must stay on the session that began it")
	case t.mode == readWrite && x.Method != "Rollback" && x.requestOptions().GetTransactionTag() != t.tag:
		return nil, broke("every request of a transaction must repeat its transaction_tag %q, but this has %q", t.tag, x.requestOptions().GetTransactionTag())
	}
	t.mu.Lock()
	// Its successors may have overtaken a call that the client gave up.
	if err := x.abandoned(); err != nil {
		t.mu.Unlock()
		return nil, err
	}
	return t, nil
}
