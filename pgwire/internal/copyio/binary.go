package copyio

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/spandrel/spandrel/pgwire/internal/pgerr"
)

const signature = "PGCOPY\n\xff\r\n\x00"

// take appends the next n bytes to the row in hand, and returns them.
func (r *Reader) take(n int) ([]byte, error) {
	start := len(r.data)
	if n > r.maxRow-start {
		return nil, r.errTooLong()
	}
	// A length costs memory only as its bytes arrive.
	for len(r.data) < start+n {
		from := len(r.data)
		size := min(start+n-from, r.source.Size())
		r.data = slices.Grow(r.data, size)[:from+size]
		if _, err := io.ReadFull(r.source, r.data[from:]); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return nil, pgerr.New(pgerr.BadCopyFormat, "unexpected EOF in COPY data")
		} else if err != nil {
			return nil, err
		}
	}
	return r.data[start:], nil
}

func (r *Reader) readBinaryHeader() error {
	header, err := r.take(len(signature) + 8)
	switch {
	case err != nil:
		return err
	case string(header[:len(signature)]) != signature:
		return pgerr.New(pgerr.BadCopyFormat, "COPY file signature not recognized")
	case binary.BigEndian.Uint16(header[len(signature):]) != 0:
		return pgerr.New(pgerr.BadCopyFormat, "unrecognized critical flags in COPY file header")
	}
	_, err = r.take(int(binary.BigEndian.Uint32(header[len(signature)+4:]) &^ (1 << 31)))
	return err
}

func (r *Reader) nextBinary() ([][]byte, error) {
	r.line++
	if !r.started {
		r.started = true
		if err := r.readBinaryHeader(); err != nil {
			return nil, err
		}
	}
	// Some clients leave out the trailer.
	if _, err := r.source.Peek(1); err != nil {
		return nil, err
	}
	r.data, r.fields = r.data[:0], r.fields[:0]
	word, err := r.take(2)
	if err != nil {
		return nil, err
	}
	if count := int(int16(binary.BigEndian.Uint16(word))); count == -1 {
		return nil, r.finish()
	} else if count != len(r.columns) {
		return nil, pgerr.New(pgerr.BadCopyFormat, "row field count is %d, expected %d", count, len(r.columns))
	}
	for range r.columns {
		if word, err = r.take(4); err != nil {
			return nil, err
		}
		var field []byte
		if size := int32(binary.BigEndian.Uint32(word)); size < -1 {
			return nil, pgerr.New(pgerr.BadCopyFormat, "invalid field size")
		} else if size >= 0 {
			if field, err = r.take(int(size)); err != nil {
				return nil, err
			}
		}
		r.fields = append(r.fields, field)
	}
	return r.fields, nil
}
