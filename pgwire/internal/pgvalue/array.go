package pgvalue

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/spandrel/spandrel/internal/wire"
	"github.com/spandrel/spandrel/pgwire/internal/pgerr"
)

func errDimensions() error {
	return pgerr.New(pgerr.Unsupported, "Spanner's arrays have one dimension, which starts at 1")
}

func (k *kind) encodeArray(b []byte, c wire.Cell, s *Style) ([]byte, bool) {
	// The header is the number of dimensions, a flag for NULLs, and the OID.
	start := len(b)
	b = binary.BigEndian.AppendUint32(append(b, 0, 0, 0, 0, 0, 0, 0, 0), k.oid)
	if len(c.Data) > 0 {
		b[start+3] = 1
		b = append(binary.BigEndian.AppendUint32(b, uint32(c.Len())), 0, 0, 0, 1)
	}
	ok := c.Kind == wire.List
	for rest := c.Data; len(rest) > 0 && ok; {
		var element wire.Cell
		var err error
		if rest, err = element.NextElement(rest); err != nil {
			return b, false
		}
		if element.Kind == wire.Null {
			b[start+7] = 1
		}
		b, ok = appendField(b, k.toBinary, element, s)
	}
	return b, ok
}

func (k *kind) encodeArrayText(b []byte, c wire.Cell, s *Style) ([]byte, bool) {
	b = append(b, '{')
	ok := c.Kind == wire.List
	for rest := c.Data; len(rest) > 0 && ok; {
		var element wire.Cell
		var err error
		if rest, err = element.NextElement(rest); err != nil {
			return b, false
		}
		if start := len(b); element.Kind == wire.Null {
			b = append(b, "NULL"...)
		} else if b, ok = k.toText(b, element, s); needsQuotes(b[start:]) {
			b = Quote(b, start, '"', '\\')
		}
		if len(rest) > 0 {
			b = append(b, ',')
		}
	}
	return append(b, '}'), ok
}

func isNull(element []byte) bool { return bytes.EqualFold(element, []byte("NULL")) }

func needsQuotes(element []byte) bool {
	return len(element) == 0 || isNull(element) || bytes.ContainsAny(element, `{},"\`+spaces)
}

// Quote puts b[start:] in quotes, with escape before each quote or escape in it.
func Quote(b []byte, start int, quote, escape byte) []byte {
	end, extra := len(b), 2
	for _, c := range b[start:] {
		if c == quote || c == escape {
			extra++
		}
	}
	b = slices.Grow(b, extra)[:end+extra]
	to := len(b) - 1
	b[to] = quote
	for from := end - 1; from >= start; from-- {
		c := b[from]
		to--
		if b[to] = c; c == quote || c == escape {
			to--
			b[to] = escape
		}
	}
	b[start] = quote
	return b
}

// appendElement appends one element of a list, which is NULL if data is nil.
func (k *kind) appendElement(b, data []byte, decode decoder, s *Style) (_ []byte, err error) {
	b, mark := wire.Open(b, wire.ElementField)
	if data == nil {
		b = wire.AppendNull(b)
	} else if b, err = decode(b, data, s); err != nil {
		return nil, k.explain(err, data)
	} else if len(b) > MaxSize {
		return nil, ErrTooLarge()
	}
	return wire.Close(b, mark), nil
}

func (k *kind) decodeArray(b, data []byte, s *Style) (_ []byte, err error) {
	ok := true
	word := func() int {
		if len(data) < 4 {
			ok = false
			return 0
		}
		n := int32(binary.BigEndian.Uint32(data))
		data = data[4:]
		return int(n)
	}
	dimensions, _, oid := word(), word(), uint32(word())
	// The elements may be of a sibling type, such as integer for bigint.
	element := Declared(oid)
	if oid == k.oid {
		element.kind = k
	} else if element.Type != k.spanner {
		return nil, errBinary
	}
	count := 0
	if dimensions == 1 {
		count, _ = word(), word()
	} else if dimensions != 0 {
		return nil, errDimensions()
	}
	b, mark := wire.Open(b, wire.ListField)
	for range count {
		var field []byte
		size := word()
		if !ok || size < -1 || size > len(data) {
			return nil, errBinary
		} else if size >= 0 {
			field, data = data[:size], data[size:]
		}
		if b, err = k.appendElement(b, field, element.kind.fromBinary, s); err != nil {
			return nil, err
		}
	}
	if !ok || count < 0 || len(data) > 0 {
		return nil, errBinary
	}
	return wire.Close(b, mark), nil
}

func (k *kind) decodeArrayText(b, data []byte, s *Style) (_ []byte, err error) {
	malformed := func() error {
		return pgerr.New(pgerr.BadText, "malformed array literal: %s", pgerr.Quote(data)).WithHint(`Write an array as {1,2} or {"a","b"}.`)
	}
	rest, ok := bytes.CutPrefix(bytes.Trim(data, spaces), []byte("{"))
	if !ok {
		return nil, malformed()
	}
	if rest = bytes.TrimLeft(rest, spaces); bytes.HasPrefix(rest, []byte("{")) {
		return nil, errDimensions()
	}
	b, mark := wire.Open(b, wire.ListField)
	scratch := make([]byte, 0, len(rest))
	for more := string(rest) != "}"; more; {
		var element []byte
		if element, rest, ok = cutElement(scratch, rest); !ok {
			return nil, malformed()
		}
		if more, rest = rest[0] == ',', rest[1:]; !more && len(rest) > 0 {
			return nil, malformed()
		}
		if b, err = k.appendElement(b, element, k.fromText, s); err != nil {
			return nil, err
		}
	}
	return wire.Close(b, mark), nil
}

// cutElement reads one element into scratch. The rest starts with a comma or a
// closing brace.
func cutElement(scratch, text []byte) (element, rest []byte, ok bool) {
	text, quoted := bytes.CutPrefix(bytes.TrimLeft(text, spaces), []byte(`"`))
	element = scratch[:0]
	literal := 0 // how much of element ends in an escape, and so is never trimmed
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && i+1 < len(text):
			i++
			element = append(element, text[i])
			literal = len(element)
		case quoted && c == '"':
			rest = bytes.TrimLeft(text[i+1:], spaces)
			return element, rest, len(rest) > 0 && (rest[0] == ',' || rest[0] == '}')
		case quoted:
			element = append(element, c)
		case c == '"' || c == '{':
			return nil, nil, false
		case c == ',' || c == '}':
			element = element[:literal+len(bytes.TrimRight(element[literal:], spaces))]
			if literal == 0 && isNull(element) {
				return nil, text[i:], true
			}
			return element, text[i:], len(element) > 0
		default:
			element = append(element, c)
		}
	}
	return nil, nil, false
}
