package wire

import (
	"time"

	"google.golang.org/protobuf/encoding/protowire"
)

// Header is what a reply says apart from its values. Its slices are views.
type Header struct {
	HasMetadata bool
	RowType     []byte // an encoded StructType
	Parameters  []byte // an encoded StructType of the undeclared parameters
	Transaction []byte // an encoded Transaction, if the request began one
	Stats       []byte // an encoded ResultSetStats
	Token       []byte // an encoded MultiplexedSessionPrecommitToken
}

func (h *Header) parseMetadata(b []byte) bool {
	h.HasMetadata = true
	return eachField(b, func(f field) bool {
		switch f.tag {
		case 1<<3 | bytesTag:
			return once(&h.RowType, f)
		case 2<<3 | bytesTag:
			return once(&h.Transaction, f)
		case 3<<3 | bytesTag:
			return once(&h.Parameters, f)
		}
		return true
	})
}

// once stores an embedded message. Protobuf would merge a second occurrence;
// no server sends one, so it is refused rather than misread.
func once(dst *[]byte, f field) bool {
	first := *dst == nil
	*dst = f.data
	return first
}

// ValueField is the number of PartialResultSet.values.
const ValueField protowire.Number = 2

const valueTag = uint64(ValueField)<<3 | bytesTag

// Partial is a view of a PartialResultSet.
type Partial struct {
	Header
	// Values holds the values, for NextValue. It starts and ends with one.
	Values []byte
	// Chunked says that the last value continues in a later message.
	Chunked     bool
	ResumeToken []byte
	Last        bool
}

// Parse sets p from an encoded PartialResultSet. It does not look inside the values.
func (p *Partial) Parse(message []byte) error {
	*p = Partial{}
	start := -1
	for b := message; len(b) > 0; {
		t, data, rest := nextDelimited(b)
		f, ok := field{t, data}, true
		switch t {
		case valueTag:
			if start < 0 {
				start = len(message) - len(b)
			}
			rest = skipValues(rest)
			p.Values = message[start : len(message)-len(rest)]
		case 0:
			ok = false
		case 1<<3 | bytesTag:
			ok = p.parseMetadata(data)
		case 3<<3 | varintTag:
			p.Chunked = f.varint() != 0
		case 4<<3 | bytesTag:
			p.ResumeToken = data
		case 5<<3 | bytesTag:
			ok = once(&p.Stats, f)
		case 8<<3 | bytesTag:
			ok = once(&p.Token, f)
		case 9<<3 | varintTag:
			p.Last = f.varint() != 0
		}
		if !ok {
			return ErrMalformed
		}
		b = rest
	}
	return nil
}

// skipValues passes over a run of short values.
func skipValues(b []byte) []byte {
	i := 0
	for i+1 < len(b) && uint64(b[i]) == valueTag && b[i+1] < 0x80 && i+2+int(b[i+1]) <= len(b) {
		i += 2 + int(b[i+1])
	}
	return b[i:]
}

// NextValue parses into c the first value of values, which is Partial.Values
// or what an earlier call left of it, and must not be empty.
func (c *Cell) NextValue(values []byte) (rest []byte, err error) {
	// Most values are short text: two tags, each with a length of one byte.
	if len(values) >= 4 && uint64(values[0]) == valueTag && uint64(values[2]) == stringTag {
		if size := int(values[1]); size < 0x80 && size == int(values[3])+2 && size+2 <= len(values) {
			c.Kind, c.Data = String, values[4:size+2]
			return values[size+2:], nil
		}
	}
	for {
		t, data, rest := nextDelimited(values)
		switch t {
		case valueTag:
			return rest, c.Parse(data)
		case 0:
			return nil, ErrMalformed
		}
		values = rest
	}
}

// ParseResultSet sets h from an encoded ResultSet, whose rows it ignores.
func (h *Header) ParseResultSet(message []byte) error {
	*h = Header{}
	return malformedUnless(eachField(message, func(f field) bool {
		switch f.tag {
		case 1<<3 | bytesTag:
			return h.parseMetadata(f.data)
		case 3<<3 | bytesTag:
			return once(&h.Stats, f)
		case 5<<3 | bytesTag:
			return once(&h.Token, f)
		}
		return true
	}))
}

// RowCount reads the exact or least count of an encoded ResultSetStats.
func RowCount(stats []byte) (n int64, ok bool) {
	valid := eachField(stats, func(f field) bool {
		if f.tag == 3<<3|varintTag || f.tag == 4<<3|varintTag {
			n, ok = int64(f.varint()), true
		}
		return true
	})
	return n, ok && valid
}

// BatchReply is a view of an ExecuteBatchDmlResponse.
type BatchReply struct {
	Results []Header
	Status  []byte // an encoded google.rpc.Status
	Token   []byte
}

// Parse sets r from an encoded ExecuteBatchDmlResponse.
func (r *BatchReply) Parse(message []byte) error {
	*r = BatchReply{}
	return malformedUnless(eachField(message, func(f field) bool {
		switch f.tag {
		case 1<<3 | bytesTag:
			r.Results = append(r.Results, Header{})
			return r.Results[len(r.Results)-1].ParseResultSet(f.data) == nil
		case 2<<3 | bytesTag:
			return once(&r.Status, f)
		case 3<<3 | bytesTag:
			return once(&r.Token, f)
		}
		return true
	}))
}

// Transaction is a view of a google.spanner.v1.Transaction.
type Transaction struct {
	ID            []byte
	ReadTimestamp time.Time
	Token         []byte
}

// Parse sets t from an encoded Transaction.
func (t *Transaction) Parse(message []byte) error {
	*t = Transaction{}
	return malformedUnless(eachField(message, func(f field) bool {
		switch f.tag {
		case 1<<3 | bytesTag:
			t.ID = f.data
		case 2<<3 | bytesTag:
			return t.parseReadTimestamp(f.data)
		case 3<<3 | bytesTag:
			return once(&t.Token, f)
		}
		return true
	}))
}

func (t *Transaction) parseReadTimestamp(b []byte) bool {
	var seconds, nanos int64
	ok := eachField(b, func(f field) bool {
		switch f.tag {
		case 1<<3 | varintTag:
			seconds = int64(f.varint())
		case 2<<3 | varintTag:
			nanos = int64(f.varint())
		}
		return true
	})
	t.ReadTimestamp = time.Unix(seconds, nanos).UTC()
	return ok
}

// TokenSequence reads the sequence number of an encoded precommit token.
func TokenSequence(token []byte) (n int32, err error) {
	err = malformedUnless(eachField(token, func(f field) bool {
		if f.tag == 2<<3|varintTag {
			n = int32(f.varint())
		}
		return true
	}))
	return n, err
}

func malformedUnless(ok bool) error {
	if !ok {
		return ErrMalformed
	}
	return nil
}
