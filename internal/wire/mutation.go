package wire

import "google.golang.org/protobuf/encoding/protowire"

// An Op is a kind of mutation, numbered as its field in the Mutation message.
type Op protowire.Number

// The kinds of mutation.
const (
	Insert Op = iota + 1
	Update
	Upsert
	Replace
	Delete
)

// A Mutation is an encoded Mutation, and what Spanner's clients choose the
// key of a transaction by.
type Mutation struct {
	Encoded []byte
	Op      Op
	Rows    int
}

// The fields that hold a ListValue: a row of a write, a key of a KeySet, and
// the ends of a KeyRange.
const (
	RowField         protowire.Number = 3
	KeyField         protowire.Number = 1
	StartClosedField protowire.Number = 1
	StartOpenField   protowire.Number = 2
	EndClosedField   protowire.Number = 3
	EndOpenField     protowire.Number = 4
	// RangeField holds a KeyRange in a KeySet.
	RangeField protowire.Number = 2
)

// NewWrite returns a mutation of count rows, each encoded as a RowField.
func NewWrite(op Op, table string, columns []string, rows []byte, count int) Mutation {
	head := AppendField(make([]byte, 0, 256), 1, table)
	for _, column := range columns {
		head = AppendField(head, 2, column)
	}
	return Mutation{Encoded: enclose(op, head, rows), Op: op, Rows: count}
}

// NewDelete returns a mutation that deletes the rows of an encoded KeySet, or all.
func NewDelete(table string, keys []byte, all bool) Mutation {
	keys = appendVarint(keys, 3, protowire.EncodeBool(all))
	return Mutation{Encoded: enclose(Delete, AppendField(nil, 1, table), AppendField(nil, 2, keys)), Op: Delete}
}

func enclose(op Op, head, body []byte) []byte {
	size := len(head) + len(body)
	b := protowire.AppendTag(make([]byte, 0, size+6), protowire.Number(op), protowire.BytesType)
	return append(append(protowire.AppendVarint(b, uint64(size)), head...), body...)
}

// SplitRows divides n fields off the front of rows.
func SplitRows(rows []byte, n int) (front, rest []byte) {
	rest = rows
	for range n {
		_, _, rest = nextDelimited(rest)
	}
	return rows[:len(rows)-len(rest)], rest
}
