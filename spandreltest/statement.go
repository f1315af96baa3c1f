package spandreltest

import (
	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/spandrel/spandrel/internal/sqltext"
)

// A statement is a request with a transaction selector: SQL, a batch of DML, a
// read, or the partitioning of a query or read.
type statement interface {
	proto.Message
	GetTransaction() *spannerpb.TransactionSelector
}

func (x *exchange) statement(r statement) error {
	// A resend may name by its id the transaction that it first began.
	request := fingerprintOf(r, "resume_token", "transaction")
	if resumable, ok := r.(interface{ GetResumeToken() []byte }); ok && len(resumable.GetResumeToken()) > 0 {
		return x.resume(resumable.GetResumeToken(), request)
	}
	res, err := x.execute(r, request)
	if err != nil {
		return err
	}
	return x.deliver(res, position{})
}

// execute runs a statement, or finds the result of the one that it repeats.
func (x *exchange) execute(r statement, request fingerprint) (*result, error) {
	ts, singleUse := x.proxy.transactions, x.id == nil && r.GetTransaction().GetBegin() == nil
	var t *transaction
	var err error
	if x.id != nil {
		t, err = x.lockTransaction()
	} else {
		t, err = ts.begin(x, singleUse)
	}
	if err != nil {
		return nil, err
	}
	defer t.mu.Unlock()

	res := x.proxy.results.create(x, t, request)
	if singleUse {
		// Nothing waits for its end, which a change stream may never reach.
		res.spool = ts.backend.start(x.Call, t.translate(r), func(proto.Message) {}, func() { ts.backend.giveBack(t.emulatorSession) })
		return res, nil
	}

	if err := t.usable(); err != nil && x.id != nil {
		return nil, err
	}
	seqno, dml := x.seqno()
	if earlier, err := t.admit(request, seqno, dml); earlier != nil || err != nil {
		return earlier, err
	}
	if x.isLast() {
		t.final = &request
	}
	if dml {
		if t.dml == nil {
			t.dml = map[int64]*result{}
		}
		t.dml[seqno], t.seqno = res, seqno
	}

	var batchStatus error
	res.spool = ts.backend.start(x.Call, t.translate(r), func(reply proto.Message) {
		t.adopt(reply)
		if batch, ok := reply.(*spannerpb.ExecuteBatchDmlResponse); ok {
			batchStatus = status.ErrorProto(batch.GetStatus())
		}
	}, func() {})
	switch err := res.wait(); {
	case status.Code(err) == codes.Aborted || status.Code(batchStatus) == codes.Aborted || t.emulatorID == nil:
		ts.end(t, errAborted)
	case err == nil:
		res.firstToken = t.issueToken()
		if res.wrote = dml && !x.isPlan(); res.wrote {
			res.finalToken = t.issueToken()
			t.requiredToken = t.lastToken
		}
	}
	return res, nil
}

// admit checks a statement against those before it. For repeated DML it returns
// the first answer.
func (t *transaction) admit(request fingerprint, seqno int64, dml bool) (*result, error) {
	if earlier, ok := t.dml[seqno]; dml && ok {
		if earlier.request != request {
			return nil, broke("seqno %d was used for a different request; a resend must not change, and new DML needs a higher number", seqno)
		}
		return earlier, nil
	}
	switch {
	case t.final != nil && *t.final != request:
		return nil, brokeState("only Commit or Rollback may follow last_statement")
	case t.mode == partitioned && len(t.dml) > 0:
		return nil, broke("a partitioned DML transaction runs one statement")
	case t.mode == readWrite && dml && seqno <= t.seqno:
		return nil, broke("DML needs a seqno above %d, but has %d", t.seqno, seqno)
	}
	return nil, nil
}

// seqno reports whether the request is DML, and its number.
func (x *exchange) seqno() (seqno int64, dml bool) {
	switch r := x.Request.(type) {
	case *spannerpb.ExecuteBatchDmlRequest:
		return r.GetSeqno(), x.mode.writes()
	case *spannerpb.ExecuteSqlRequest:
		return r.GetSeqno(), x.mode.writes() && x.isDML()
	}
	return 0, false
}

func (x *exchange) isDML() bool {
	script, err := sqltext.ParseNative(x.SQL(), x.proxy.db.dialect)
	return err == nil && len(script.Statements) > 0 && script.Statements[0].Kind == sqltext.DML
}

func (x *exchange) isPlan() bool {
	r, _ := x.Request.(*spannerpb.ExecuteSqlRequest)
	return r.GetQueryMode() == spannerpb.ExecuteSqlRequest_PLAN
}

func (x *exchange) isLast() bool {
	single, _ := x.Request.(*spannerpb.ExecuteSqlRequest)
	batch, _ := x.Request.(*spannerpb.ExecuteBatchDmlRequest)
	return single.GetLastStatement() || batch.GetLastStatements()
}
