// Package admin changes schemas and creates databases. Its calls share the
// channels, headers and retries of data calls.
package admin

import (
	"cmp"
	"context"
	"time"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"google.golang.org/grpc/status"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/rpc"
	"github.com/spandrel/spandrel/pooladapter"
)

// A Client makes the admin calls of one connector.
type Client struct {
	pool   *pooladapter.Pool
	config *dsn.Config
}

// New returns a Client for the database and instance of config.
func New(pool *pooladapter.Pool, config *dsn.Config) *Client { return &Client{pool, config} }

// router routes a call whose request names its resource in the given field.
func (c *Client) router(field, resource string) rpc.Router {
	return c.pool.Router(rpc.NewHeaders(cmp.Or(c.config.DatabasePath(), c.config.InstancePath()), field, resource))
}

// Spanner allows a project five admin calls a second, polls included.
const (
	firstPoll = 250 * time.Millisecond
	maxPoll   = 10 * time.Second
)

// await polls an operation until it is done. The error is a failure to learn
// its result, not the result.
func (c *Client) await(ctx context.Context, op *longrunningpb.Operation) (*longrunningpb.Operation, error) {
	name := op.GetName()
	method := rpc.Method{Name: longrunningpb.Operations_GetOperation_FullMethodName, Admin: true}
	for pause := time.Duration(0); !op.GetDone(); pause = min(max(2*pause, firstPoll), maxPoll) {
		if err := c.pool.Client().Sleep(ctx, pause, nil); err != nil {
			return nil, err
		}
		op = new(longrunningpb.Operation)
		if err := c.pool.Client().Invoke(ctx, c.router("name", name), method, &longrunningpb.GetOperationRequest{Name: name}, op); err != nil {
			return nil, err
		}
	}
	return op, nil
}

// failure returns the error of a finished operation, if it has one.
func failure(op *longrunningpb.Operation) error {
	if err := status.ErrorProto(op.GetError()); err != nil {
		return errmap.From(err)
	}
	return nil
}
