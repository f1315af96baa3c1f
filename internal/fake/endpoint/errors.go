package endpoint

import (
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/protoadapt"
	"google.golang.org/protobuf/types/known/durationpb"
)

// ErrReset is what a client gets when a load balancer resets its stream.
var ErrReset = status.Error(codes.Internal, "stream terminated by RST_STREAM with error code: INTERNAL_ERROR")

// Error returns a status error with details.
func Error(code codes.Code, message string, details ...protoadapt.MessageV1) error {
	s, err := status.New(code, message).WithDetails(details...)
	if err != nil {
		return err
	}
	return s.Err()
}

// RetryAfter returns an error that asks the client to wait before it tries again.
func RetryAfter(code codes.Code, message string, delay time.Duration) error {
	return Error(code, message, &errdetails.RetryInfo{RetryDelay: durationpb.New(delay)})
}

// SessionNotFound returns Spanner's error for a session that it has deleted.
func SessionNotFound(name string) error {
	return Error(codes.NotFound, "Session not found: "+name, &errdetails.ResourceInfo{
		ResourceType: "type.googleapis.com/google.spanner.v1.Session",
		ResourceName: name,
		Description:  "Session does not exist.",
	})
}
