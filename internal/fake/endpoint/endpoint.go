// Package endpoint serves every method of Spanner's data, admin and operations
// APIs through one function. The scripted server and the fault proxy are both
// built on it.
package endpoint

import (
	"context"
	"math"
	"net"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"cloud.google.com/go/spanner/admin/database/apiv1/databasepb"
	"cloud.google.com/go/spanner/admin/instance/apiv1/instancepb"
	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	_ "google.golang.org/grpc/encoding/gzip" // Spanner accepts it
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

// IsMethod reports whether Spanner has a method of that short name.
func IsMethod(name string) bool {
	return slices.ContainsFunc([]protoreflect.FileDescriptor{
		spannerpb.File_google_spanner_v1_spanner_proto,
		databasepb.File_google_spanner_admin_database_v1_spanner_database_admin_proto,
		instancepb.File_google_spanner_admin_instance_v1_spanner_instance_admin_proto,
		longrunningpb.File_google_longrunning_operations_proto,
	}, func(file protoreflect.FileDescriptor) bool {
		return file.Services().Get(0).Methods().ByName(protoreflect.Name(name)) != nil
	})
}

// A Call is one request and the way back to its sender.
type Call struct {
	// Method is the short name, such as "Commit"; Path is gRPC's full name.
	Method, Path string
	Request      proto.Message
	Metadata     metadata.MD
	// Conn numbers the connection that carried the call, from 1.
	Conn int
	// Time is when the call arrived.
	Time time.Time

	stream grpc.ServerStream
	conn   *conn
	reply  protoreflect.MessageType
}

// Context ends when the call does. It carries the client's deadline.
func (c *Call) Context() context.Context { return c.stream.Context() }

// Send sends one reply.
func (c *Call) Send(m proto.Message) error { return c.stream.SendMsg(m) }

// SetTrailer adds to the metadata that ends the call.
func (c *Call) SetTrailer(md metadata.MD) { c.stream.SetTrailer(md) }

// NewReply returns an empty message of the method's reply type.
func (c *Call) NewReply() proto.Message { return c.reply.New().Interface() }

// CutConn closes the connection that carried the call.
func (c *Call) CutConn() { _ = c.conn.Close() }

// Await returns when release is closed, or with an error when the call ends.
func (c *Call) Await(release <-chan struct{}) error {
	select {
	case <-release:
		return nil
	case <-c.Context().Done():
		return status.FromContextError(c.Context().Err()).Err()
	}
}

// Session returns the name of the session that the request uses, if any.
func (c *Call) Session() string {
	switch r := c.Request.(type) {
	case interface{ GetSession() string }:
		return r.GetSession()
	case *spannerpb.GetSessionRequest:
		return r.GetName()
	case *spannerpb.DeleteSessionRequest:
		return r.GetName()
	}
	return ""
}

// SQL returns the request's statements joined by "; ", if it has any.
func (c *Call) SQL() string {
	switch r := c.Request.(type) {
	case interface{ GetSql() string }:
		return r.GetSql()
	case interface{ GetStatements() []string }:
		return strings.Join(r.GetStatements(), "; ")
	case *spannerpb.ExecuteBatchDmlRequest:
		texts := make([]string, len(r.GetStatements()))
		for i, s := range r.GetStatements() {
			texts[i] = s.GetSql()
		}
		return strings.Join(texts, "; ")
	}
	return ""
}

// Selector returns the transaction selector of a statement, read or partition
// request, and nil for any other.
func (c *Call) Selector() *spannerpb.TransactionSelector {
	if r, ok := c.Request.(interface {
		GetTransaction() *spannerpb.TransactionSelector
	}); ok {
		return r.GetTransaction()
	}
	return nil
}

// A Server is a running gRPC server.
type Server struct {
	*listener
	grpc   *grpc.Server
	served chan struct{}
}

// Serve passes each call that arrives on l to handle, whose error ends the call.
func Serve(l net.Listener, handle func(*Call) error, options ...grpc.ServerOption) *Server {
	s := &Server{listener: &listener{Listener: l, open: map[*conn]bool{}}, served: make(chan struct{})}
	s.grpc = grpc.NewServer(append([]grpc.ServerOption{
		grpc.MaxRecvMsgSize(math.MaxInt32),
		grpc.WaitForHandlers(true),
		// gRPC's default policy hangs up on the keepalive that Spanner clients use.
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}),
		grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
			c, err := receive(stream)
			if err != nil {
				return err
			}
			return handle(c)
		}),
	}, options...)...)
	go func() {
		defer close(s.served)
		_ = s.grpc.Serve(s.listener) // clients report a server that is not there
	}()
	return s
}

// Stop ends all calls and connections, and waits for the handlers to return.
func (s *Server) Stop() {
	s.CutConns() // Stop alone would wait for one that never finishes its handshake
	s.grpc.Stop()
	<-s.served
}

func receive(stream grpc.ServerStream) (*Call, error) {
	path, _ := grpc.MethodFromServerStream(stream)
	descriptor, _ := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(strings.Replace(path[1:], "/", ".", 1)))
	method, ok := descriptor.(protoreflect.MethodDescriptor)
	// A client's health probe must not use up a script, a fault or a count.
	if !ok || !IsMethod(string(method.Name())) {
		return nil, status.Errorf(codes.Unimplemented, "unknown method %q", path)
	}
	request, err := protoregistry.GlobalTypes.FindMessageByName(method.Input().FullName())
	if err != nil {
		return nil, err
	}
	c := &Call{Method: string(method.Name()), Path: path, Request: request.New().Interface(), Time: time.Now(), stream: stream}
	if c.reply, err = protoregistry.GlobalTypes.FindMessageByName(method.Output().FullName()); err != nil {
		return nil, err
	}
	c.Metadata, _ = metadata.FromIncomingContext(stream.Context())
	from, _ := peer.FromContext(stream.Context())
	c.conn = from.Addr.(remoteAddr).conn
	c.Conn = c.conn.number
	return c, stream.RecvMsg(c.Request)
}
