package txn

import (
	"context"
	"errors"
	"math/rand/v2"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/grpc/codes"

	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/rpc"
	"github.com/spandrel/spandrel/internal/wire"
)

// Commit ends the transaction. The reply is nil if there was nothing to send.
// Any error but an *errmap.OutcomeUnknownError means that nothing was stored.
func (t *Txn) Commit(ctx context.Context, options CommitOptions) (reply *spannerpb.CommitResponse, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	defer t.end(ctx, errEnded)
	if t.options.Mode != ReadWrite || len(t.journal)+len(t.mutations) == 0 {
		return nil, t.err
	}
	t.sealed = false // Commit is what the seal allows
	err = t.run(ctx, func() error {
		if err := t.readyToCommit(ctx); err != nil {
			return err
		}
		c := t.newCommit(options)
		c.request.ID, c.request.Token = t.id, t.token
		reply, err = c.send(ctx, &t.lease)
		switch {
		case err == nil:
		case c.doubt && !aborted(err):
			t.drop()
			return t.unresolved(c, err)
		case !Verdict(err):
			return err // the attempt is rolled back, or replayed
		}
		t.drop() // the server has ended it: a Rollback could spoil a later resend
		return err
	})
	return reply, err
}

func aborted(err error) bool { return errmap.From(err).Code == codes.Aborted }

// readyToCommit gets the id, and the token that a multiplexed session asks for.
func (t *Txn) readyToCommit(ctx context.Context) error {
	multiplexed := t.lease.Multiplexed()
	switch {
	case t.id == nil && !multiplexed:
		return t.begin(ctx, nil)
	case t.id == nil:
		// Spanner refuses some keys without saying why, even valid ones. Begun
		// by a query instead, the transaction gets a true verdict from Commit.
		if err := t.begin(ctx, mutationKey(t.mutations)); !errors.Is(err, errmap.ErrInvalid) {
			return err
		}
	case !multiplexed || t.token != nil || t.succeeded:
		return nil
	}
	_, err := t.unary(ctx, &Statement{SQL: "SELECT 1"})
	return err
}

// mutationKey picks the mutation by which Spanner places a transaction that
// has no statements: any but an insert, or else the largest insert.
func mutationKey(mutations []wire.Mutation) []byte {
	var pick wire.Mutation
	others := 0
	for _, m := range mutations {
		if m.Op != wire.Insert {
			if others++; rand.N(others) == 0 {
				pick = m
			}
		} else if others == 0 && m.Rows >= pick.Rows {
			pick = m
		}
	}
	return pick.Encoded
}

// A commit is one Commit request through all its sends.
type commit struct {
	request wire.Commit
	call    rpc.Call
	client  *rpc.Client
	// doubt says that a send may have taken effect without our hearing of it.
	// Then only a timestamp or ABORTED settles the outcome.
	doubt     bool
	retokened bool
}

var commitMethod = rpc.Method{Name: spannerpb.Spanner_Commit_FullMethodName, Leader: true}

func (t *Txn) newCommit(options CommitOptions) *commit {
	client := t.env.Pool.Client()
	return &commit{client: client, call: client.Call(commitMethod), request: wire.Commit{
		Session:   t.lease.Session(),
		Mutations: t.mutations,
		Stats:     options.Stats,
		MaxDelay:  options.MaxDelay,
		Options:   wire.RequestOptions{Priority: options.Priority, TransactionTag: t.options.Tag},
	}}
}

var errNotCommitted = errmap.New(errmap.ErrInternal, "Spanner kept asking for the commit to be sent again, and did not commit")

func (c *commit) send(ctx context.Context, router rpc.Router) (*spannerpb.CommitResponse, error) {
	for {
		reply := new(spannerpb.CommitResponse)
		err := c.call.Invoke(ctx, router, &c.request, reply)
		c.doubt = c.doubt || c.call.Doubt
		switch token := reply.GetPrecommitToken(); {
		case err != nil:
			return nil, err
		case token != nil && !c.retokened && c.request.ID != nil:
			// A reply that carries a token means "not committed yet", so ask
			// again. The server has the mutations.
			c.retokened, c.call = true, c.client.Call(commitMethod)
			c.request.Token, c.request.Mutations = marshal(token), nil
		case reply.GetCommitTimestamp() != nil:
			return reply, nil
		case token != nil:
			return nil, errNotCommitted
		default:
			c.doubt = true
			return nil, wire.ErrMalformed
		}
	}
}

// unresolved gives up the session and returns the error by which the outcome
// of c can still be learned.
func (t *Txn) unresolved(c *commit, cause error) error {
	if errors.Is(cause, errmap.ErrSessionLost) {
		t.lease.Lost(cause)
	}
	r := &resolver{commit: c, router: t.lease.Detach(), turn: make(chan struct{}, 1)}
	unknown := t.env.unknown("commit", cause, r.resolve)
	if t.env.OnUnknown != nil {
		t.env.OnUnknown(unknown)
	}
	return unknown
}

// A resolver sends a commit again until its outcome is known, and remembers it.
type resolver struct {
	router rpc.Router
	// turn is a lock that a context can stop waiting for. It guards what follows.
	turn      chan struct{}
	commit    *commit // nil once the outcome is known
	committed bool
}

func (r *resolver) resolve(ctx context.Context) (bool, error) {
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-ctx.Done():
		return false, errmap.Unknown("commit", rpc.Ended(ctx, nil), r.resolve)
	}
	if c := r.commit; c != nil {
		c.call = c.client.Call(commitMethod)
		_, err := c.send(ctx, r.router)
		if err != nil && !aborted(err) {
			return false, errmap.Unknown("commit", err, r.resolve)
		}
		r.commit, r.committed = nil, err == nil
	}
	return r.committed, nil
}

// CommitAtLeastOnce sends the mutations in one call that begins and commits.
// The server cannot tell a resend from a new write.
func (t *Txn) CommitAtLeastOnce(ctx context.Context, options CommitOptions) (reply *spannerpb.CommitResponse, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	defer t.end(ctx, errEnded)
	doubt := false
	err = t.run(ctx, func() error {
		c := t.newCommit(options)
		c.request.SingleUse = t.encodeOptions()
		reply, err = c.send(ctx, &t.lease)
		doubt = doubt || c.doubt
		return err
	})
	if err != nil && doubt {
		// Even ALREADY_EXISTS may be about the row that an earlier send stored.
		return nil, t.env.unknown("at-least-once write", err, nil)
	}
	return reply, err
}
