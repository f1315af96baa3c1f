package stream

import (
	"sync/atomic"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"github.com/zeebo/xxh3"
	"google.golang.org/protobuf/proto"

	"github.com/spandrel/spandrel/internal/value"
	"github.com/spandrel/spandrel/internal/wire"
)

// Columns describes the fields of a row. It is shared, so never modify it.
type Columns struct {
	Names []string
	Types []*value.Type

	encoded string
}

// Equal reports whether two results that came from Spanner have the same columns.
func (c *Columns) Equal(d *Columns) bool { return c == d || c.encoded == d.encoded }

// known holds decoded row types by the hash of their bytes. A collision costs
// one more decoding, so lookups need no lock.
var known [1024]atomic.Pointer[Columns]

// ColumnsOf decodes an encoded StructType.
func ColumnsOf(encoded []byte) (*Columns, error) {
	slot := &known[xxh3.Hash(encoded)%uint64(len(known))]
	if c := slot.Load(); c != nil && c.encoded == string(encoded) {
		return c, nil
	}
	var row spannerpb.StructType
	if proto.Unmarshal(encoded, &row) != nil {
		return nil, wire.ErrMalformed
	}
	n := len(row.GetFields())
	c := &Columns{Names: make([]string, n), Types: make([]*value.Type, n), encoded: string(encoded)}
	for i, field := range row.GetFields() {
		c.Names[i], c.Types[i] = field.GetName(), value.TypeOf(field.GetType())
	}
	slot.Store(c)
	return c, nil
}
