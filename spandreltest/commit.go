package spandreltest

import (
	"slices"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
)

// A commitRecord is a Commit that the emulator has answered.
type commitRecord struct {
	request fingerprint
	reply   *spannerpb.CommitResponse
	err     error
}

func (c *commitRecord) succeeded() bool { return c != nil && c.err == nil }

// A commitRetry is a Commit that was answered with a token: "not committed yet,
// ask again". The server keeps its mutations.
type commitRetry struct {
	request   fingerprint
	reply     *spannerpb.CommitResponse
	mutations []*spannerpb.Mutation
}

func (x *exchange) begin(r *spannerpb.BeginTransactionRequest) (*spannerpb.Transaction, error) {
	ts := x.proxy.transactions
	t, err := ts.begin(x, false)
	if err != nil {
		return nil, err
	}
	defer t.mu.Unlock()
	begun, err := ts.backend.client.BeginTransaction(ts.backend.ctx, t.translate(r).(*spannerpb.BeginTransactionRequest))
	if err != nil {
		return nil, err
	}
	t.adopt(begun)
	if r.GetMutationKey() != nil {
		t.mutationKey, begun.PrecommitToken = r.GetMutationKey(), t.issueToken()
		t.requiredToken = t.lastToken
	}
	return begun, nil
}

func (x *exchange) commit(r *spannerpb.CommitRequest) (*spannerpb.CommitResponse, error) {
	t, err := x.lockTransaction()
	if err != nil {
		return nil, err
	}
	defer t.mu.Unlock()
	request := fingerprintOf(r)
	if t.commit != nil && !t.displaced.Load() {
		if t.commit.request != request {
			return nil, broke("a resent Commit must be identical to the first")
		}
		return t.commit.reply, t.commit.err
	}
	if err := t.usable(); err != nil {
		return nil, err
	}

	forwarded := t.translate(r).(*spannerpb.CommitRequest)
	switch {
	case t.retry == nil:
		if err := t.checkCommit(r); err != nil {
			return nil, err
		}
		// A stale token can be innocent: the client may have cancelled the
		// query that brought a newer one.
		if x.retryCommit || t.multiplexed && r.GetPrecommitToken().GetSeqNum() < t.lastToken {
			t.retry = &commitRetry{request, &spannerpb.CommitResponse{
				MultiplexedSessionRetry: &spannerpb.CommitResponse_PrecommitToken{PrecommitToken: t.issueToken()},
			}, r.GetMutations()}
			return t.retry.reply, nil
		}
	case t.retry.request == request:
		return t.retry.reply, nil
	case len(r.GetMutations()) > 0 || !proto.Equal(r.GetPrecommitToken(), t.retry.reply.GetPrecommitToken()):
		return nil, brokeState("after a Commit reply with a precommit_token, Commit must have that token and no mutations")
	default:
		forwarded.Mutations = t.retry.mutations
	}

	ts := x.proxy.transactions
	reply, err := ts.backend.client.Commit(ts.backend.ctx, forwarded)
	t.commit = &commitRecord{request, reply, err}
	if status.Code(err) == codes.Aborted {
		ts.end(t, err)
	} else {
		ts.end(t, errEnded)
	}
	return reply, err
}

func (t *transaction) checkCommit(r *spannerpb.CommitRequest) error {
	if t.final != nil && len(r.GetMutations()) > 0 {
		return brokeState("no mutations may follow last_statement")
	}
	for seqno, res := range t.dml {
		if res.wrote && !res.delivered.Load() {
			return brokeState("the DML with seqno %d ran, but the client never got its result; only Rollback is safe", seqno)
		}
	}
	if !t.multiplexed {
		return nil
	}
	token := r.GetPrecommitToken()
	switch n := token.GetSeqNum(); {
	case t.lastToken == 0:
		return brokeState("the transaction has no precommit_token; begin it with a mutation_key, or run a statement before Commit")
	case token == nil:
		return brokeState("Commit on a multiplexed session needs a precommit_token")
	case n < 1 || n > t.lastToken || !proto.Equal(token, t.token(n)):
		return brokeState("the precommit_token is not one of this transaction")
	case n < t.requiredToken:
		return brokeState("Commit must have the precommit_token with the highest seq_num, %d, but has %d", t.lastToken, n)
	}
	isKey := func(m *spannerpb.Mutation) bool { return proto.Equal(m, t.mutationKey) }
	if t.mutationKey != nil && !slices.ContainsFunc(r.GetMutations(), isKey) {
		return broke("Commit must send every mutation, including the one that was the mutation_key")
	}
	return nil
}

// rollback succeeds for a transaction that is unknown or has been aborted.
func (x *exchange) rollback() (*emptypb.Empty, error) {
	if _, known := x.proxy.transactions.find(x.id); !known {
		return &emptypb.Empty{}, nil
	}
	t, err := x.lockTransaction()
	if err != nil {
		return nil, err
	}
	defer t.mu.Unlock()
	if t.commit.succeeded() {
		return nil, brokeState("Rollback must not follow a Commit that reached the server; this transaction is committed")
	}
	if t.ended == nil {
		x.proxy.transactions.end(t, errEnded)
	}
	return &emptypb.Empty{}, nil
}
