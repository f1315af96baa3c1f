// Package stream turns the messages of a streaming query into rows, each
// exactly once, however the server splits them and however often the stream
// breaks.
//
// A feed receives messages and holds them until a resume token covers them. A
// [Reader] takes the released messages, joins chunked values, and hands out
// rows as views of the receive buffers, which it reuses.
package stream
