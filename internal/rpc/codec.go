package rpc

import (
	"slices"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
)

// A Request encodes itself, anew for each attempt.
type Request interface {
	// Room returns about the size of the encoding, and rather more than less.
	Room() int
	Append([]byte) []byte
}

// Bytes is a reply that is to be left encoded. Pass a *Bytes, whose capacity is reused.
type Bytes []byte

// codec handles a Request and Bytes, and leaves generated messages to protobuf.
type codec struct{ encoding.CodecV2 }

var withCodec = grpc.ForceCodecV2(codec{encoding.GetCodecV2(proto.Name)})

// Name is empty so that the content type is plain application/grpc, as it is
// for generated clients.
func (codec) Name() string { return "" }

func (c codec) Marshal(v any) (mem.BufferSlice, error) {
	if x, ok := v.(*exchange); ok {
		v, x.encoded = x.request, true
	}
	request, ok := v.(Request)
	if !ok {
		return c.CodecV2.Marshal(v)
	}
	room := request.Room()
	if mem.IsBelowBufferPoolingThreshold(room) {
		return mem.BufferSlice{mem.SliceBuffer(request.Append(make([]byte, 0, room)))}, nil
	}
	// gRPC gives the buffer back once it has written it.
	b := requestBuffers.Get(room)
	*b = request.Append((*b)[:0])
	return mem.BufferSlice{mem.NewBuffer(b, &requestBuffers)}, nil
}

// A bufferPool is a mem.BufferPool that does not clear its buffers.
type bufferPool struct{ sync.Pool }

var requestBuffers bufferPool

func (p *bufferPool) Get(length int) *[]byte {
	b, ok := p.Pool.Get().(*[]byte)
	if !ok {
		b = new([]byte)
	}
	*b = slices.Grow((*b)[:0], length)[:length]
	return b
}

func (p *bufferPool) Put(b *[]byte) { p.Pool.Put(b) }

func (c codec) Unmarshal(data mem.BufferSlice, v any) error {
	if b, ok := v.(*Bytes); ok {
		*b = slices.Grow((*b)[:0], data.Len())[:data.Len()]
		data.CopyTo(*b)
		return nil
	}
	return c.CodecV2.Unmarshal(data, v)
}
