package spandreltest

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"time"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/spandrel/spandrel/internal/emulator"
	"github.com/spandrel/spandrel/internal/fake/endpoint"
)

// maxSessionRest is how long an emulator session is worth keeping unused. The
// emulator drops it after an hour.
const maxSessionRest = 30 * time.Minute

// A backend is the emulator as the proxy sees it. An emulator session holds one
// transaction, so each transaction borrows a session until it ends, whichever
// session its client named.
type backend struct {
	conn   *grpc.ClientConn
	client spannerpb.SpannerClient
	// ctx lasts as long as the proxy. Calls use it in place of the client's,
	// because the emulator finishes a cancelled call and the proxy has to know
	// how that went.
	ctx    context.Context
	cancel context.CancelFunc
	calls  sync.WaitGroup

	mu   sync.Mutex
	free map[string][]restingSession // by database, the longest unused first
}

type restingSession struct {
	name  string
	since time.Time
}

func newBackend(addr string) (*backend, error) {
	conn, err := emulator.Dial(addr)
	if err != nil {
		return nil, err
	}
	b := &backend{conn: conn, client: spannerpb.NewSpannerClient(conn), free: map[string][]restingSession{}}
	b.ctx, b.cancel = context.WithCancel(context.Background())
	return b, nil
}

func (b *backend) close() {
	b.cancel()
	b.calls.Wait()
	_ = b.conn.Close()
}

func databaseOf(session string) string {
	database, _, _ := strings.Cut(session, "/sessions/")
	return database
}

// borrow returns an emulator session that nothing else uses.
func (b *backend) borrow(database string) (string, error) {
	b.mu.Lock()
	if free := b.free[database]; len(free) > 0 && time.Since(free[len(free)-1].since) < maxSessionRest {
		defer b.mu.Unlock()
		b.free[database] = free[:len(free)-1]
		return free[len(free)-1].name, nil
	}
	delete(b.free, database)
	b.mu.Unlock()
	return b.createSession(database)
}

func (b *backend) giveBack(session string) {
	database := databaseOf(session)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.free[database] = append(b.free[database], restingSession{session, time.Now()})
}

// forget discards the sessions of a database that has been dropped.
func (b *backend) forget(database string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.free, database)
}

func (b *backend) createSession(database string) (string, error) {
	session, err := b.client.CreateSession(b.ctx, &spannerpb.CreateSessionRequest{Database: database})
	return session.GetName(), err
}

// checkDatabase returns the emulator's error for a session in that database.
func (b *backend) checkDatabase(database string) error {
	session, err := b.createSession(database)
	if err == nil {
		_, err = b.client.DeleteSession(b.ctx, &spannerpb.DeleteSessionRequest{Name: session})
	}
	return err
}

// start sends request to the method of c, and collects the replies in the
// background. Each passes through edit. done runs before the spool ends.
func (b *backend) start(c *endpoint.Call, request proto.Message, edit func(proto.Message), done func()) *spool {
	ctx, cancel := context.WithCancel(b.ctx)
	s := newSpool(cancel)
	b.calls.Go(func() {
		defer cancel()
		// On the wire a unary call is a stream of one reply.
		stream, err := b.conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, c.Path)
		if err == nil {
			if err = stream.SendMsg(request); errors.Is(err, io.EOF) {
				err = nil // RecvMsg has the reason
			}
		}
		for err == nil {
			reply := c.NewReply()
			if err = stream.RecvMsg(reply); err == nil {
				edit(reply)
				err = s.add(reply)
			}
		}
		done()
		s.finish(err)
	})
	return s
}
