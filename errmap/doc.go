// Package errmap turns Spanner's status codes into errors that a program can
// act on.
//
// A write ends in exactly one of three ways. A nil error means done. An
// [*OutcomeUnknownError] means that it may have taken effect. Every other
// error means not done.
//
//	switch unknown, ok := errors.AsType[*errmap.OutcomeUnknownError](err); {
//	case ok:
//		committed, err := unknown.Resolve(ctx)
//	case errors.Is(err, errmap.ErrDuplicateKey):
//	case errors.Is(err, errmap.ErrSerialization):
//	}
//
// Every other error is an [*Error]. It matches one of this package's sentinels
// under errors.Is, and status.Code and spanner.ErrCode read its gRPC code.
package errmap
