package rpc

import (
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
)

// Bytes is a message that is already encoded, or is to be left so. Pass a
// *Bytes as a request or a reply. gRPC may still be writing a request after its
// call has failed, so a request is never modified once sent. A reply reuses
// the capacity that it has.
type Bytes []byte

// codec passes Bytes through and leaves generated messages to protobuf.
type codec struct{ encoding.CodecV2 }

var withCodec = grpc.ForceCodecV2(codec{encoding.GetCodecV2(proto.Name)})

// Name is empty so that the content type is plain application/grpc, as it is
// for generated clients.
func (codec) Name() string { return "" }

func (c codec) Marshal(v any) (mem.BufferSlice, error) {
	if b, ok := v.(*Bytes); ok {
		return mem.BufferSlice{mem.SliceBuffer(*b)}, nil
	}
	return c.CodecV2.Marshal(v)
}

func (c codec) Unmarshal(data mem.BufferSlice, v any) error {
	if b, ok := v.(*Bytes); ok {
		*b = slices.Grow((*b)[:0], data.Len())[:data.Len()]
		data.CopyTo(*b)
		return nil
	}
	return c.CodecV2.Unmarshal(data, v)
}
