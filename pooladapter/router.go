package pooladapter

import (
	"context"
	"errors"

	"github.com/spandrel/spandrel/internal/channel"
	"github.com/spandrel/spandrel/internal/rpc"
)

// Router returns a router for calls that need no session, such as DDL. It
// works when the DSN names no database.
func (p *Pool) Router(h rpc.Headers) rpc.Router { return &router{pool: p, headers: h} }

// A router sends the attempts of calls that have no lease.
type router struct {
	pool    *Pool
	headers rpc.Headers
	// home is preferred until it fails. A router that has one serves one call.
	home *channel.Channel
	// closing lets the call go on after the pool's life has ended.
	closing bool
}

func (r *router) Enter(ctx context.Context) (rpc.Route, error) {
	return r.pool.enter(ctx, r.home, r.headers, r.closing)
}

func (r *router) Leave(route rpc.Route, err error) {
	if leave(route, err) && r.home != nil {
		r.home = nil
	}
}

func (p *Pool) enter(ctx context.Context, own *channel.Channel, h rpc.Headers, closing bool) (rpc.Route, error) {
	if !closing && p.life.Err() != nil {
		return rpc.Route{}, rpc.ErrClosed
	}
	c, err := p.channels.Enter(ctx, own)
	if err == nil {
		return rpc.Route{Conn: c, Channel: c.ID, Headers: h}, nil
	}
	if errors.Is(err, channel.ErrFull) {
		p.streamTimeouts.Add(1)
		err = p.noStream()
	}
	return rpc.Route{}, err
}

func leave(route rpc.Route, err error) (move bool) {
	return route.Conn.(*channel.Channel).Leave(err)
}
