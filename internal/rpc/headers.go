package rpc

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/url"
	"strconv"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
)

// Headers are the headers that every call about one resource carries. Build
// them once for each session.
type Headers struct{ prefix, params string }

// NewHeaders returns the headers of calls whose request names its resource in
// the given field: "session", "database", "name" or "parent". The database is
// a full path, or an instance's for calls that concern no one database.
func NewHeaders(database, field, resource string) Headers {
	return Headers{database, field + "=" + url.QueryEscape(resource)}
}

// A Route is where one attempt goes.
type Route struct {
	Conn grpc.ClientConnInterface
	// Channel numbers the connection in request ids, from 1.
	Channel int
	Headers Headers
}

// A Router hands out a Route for each attempt of a call.
type Router interface {
	// Enter waits for room on a channel.
	Enter(ctx context.Context) (Route, error)
	// Leave ends the attempt that Enter allowed. The error is the attempt's, so
	// that a failing channel can be avoided.
	Leave(route Route, err error)
}

// Enter makes a Route a Router that always chooses itself.
func (r Route) Enter(context.Context) (Route, error) { return r, nil }

// Leave implements Router.
func (Route) Leave(Route, error) {}

var process = fmt.Sprintf("1.%016x.", rand.Uint64())

func (c *Call) requestID(channel int) string {
	b := append(make([]byte, 0, 64), c.client.idPrefix...)
	b = append(strconv.AppendInt(b, int64(channel), 10), '.')
	b = append(strconv.AppendUint(b, c.request, 10), '.')
	return string(strconv.AppendInt(b, int64(c.attempts), 10))
}

// outgoing adds the headers of the next attempt to ctx.
func (c *Call) outgoing(ctx context.Context, route Route) context.Context {
	c.attempts++
	c.id = c.requestID(route.Channel)
	pairs := append(make([]string, 0, 12),
		"google-cloud-resource-prefix", route.Headers.prefix,
		"x-goog-request-params", route.Headers.params,
		"x-goog-spanner-request-id", c.id)
	if c.method.Leader && !c.client.options.DisableRouteToLeader {
		pairs = append(pairs, "x-goog-spanner-route-to-leader", "true")
	}
	if c.client.options.EndToEndTracing {
		pairs = appendTraceContext(ctx, pairs)
	}
	return metadata.AppendToOutgoingContext(ctx, pairs...)
}
