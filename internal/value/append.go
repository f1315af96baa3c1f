package value

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
	"uuid"

	"github.com/segmentio/asm/base64"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/wire"
)

const (
	commitPlaceholder = "spanner.commit_timestamp()"
	uuidSize          = len(uuid.UUID{})
)

// Append appends the body of a google.protobuf.Value that holds a as the given
// type, or as its natural type if as is nil. On an error it returns b as it was.
func (a Arg) Append(b []byte, as *Type) ([]byte, error) {
	if as == nil {
		as = a.Type
	}
	out, err := a.append(b, as)
	if err == nil {
		return out, nil
	}
	from := a.Type.String()
	if a.origin != nil {
		from = a.origin.String()
	}
	return b, errmap.New(errmap.ErrConversion, "cannot convert %s to %s: %w", from, as, err)
}

func (a *Arg) append(b []byte, as *Type) ([]byte, error) {
	switch {
	case a.form == formText && as == String:
		return wire.AppendString(b, a.text), nil
	case a.form == formInt && as == Int64:
		return appendInt(b, a.bits), nil
	case a.form == formNull:
		return wire.AppendNull(b), nil
	case a.form == formRaw:
		return a.appendRaw(b, as)
	case a.form == formCommit && as.Code == codeTimestamp:
		return wire.AppendString(b, commitPlaceholder), nil
	case a.form == formCommit:
		return nil, errors.New("spanner.CommitTimestamp fits only a TIMESTAMP column")
	case a.Type.ProtoName != "" && as.ProtoName != "" && a.Type.ProtoName != as.ProtoName,
		a.Type.Code == codeProto && as.Code != codeProto && as.Code != codeBytes,
		a.form == formText && as.Code == codeProto: // Spanner reads a string as the message's text form.
		return nil, errMismatch
	}
	switch as.Code {
	case codeBool:
		v, err := a.toBool()
		return wire.AppendBool(b, v), err
	case codeInt64, codeEnum:
		v, err := a.toInt()
		return appendInt(b, v), err
	case codeFloat32, codeFloat64:
		v, err := a.toFloat(floatBits(as))
		return appendFloat(b, v), err
	case codeBytes, codeProto:
		if a.form != formBytes && a.form != formText && a.form != formUUID {
			return nil, errMismatch
		}
		return appendBase64(b, viewBytes(a.text)), nil
	case codeTimestamp, codeDate:
		return a.appendTime(b, as)
	case codeArray, codeStruct:
		return a.appendParts(b, as)
	}
	text, err := a.toTextOf(as)
	return wire.AppendString(b, text), err
}

// toTextOf converts a to one of the types that travel as text.
func (a *Arg) toTextOf(as *Type) (string, error) {
	switch {
	case as.Code == codeJSON:
		text, err := a.toJSON()
		if err == nil && as != PGJSONB {
			err = checkNumbers(text)
		}
		return text, err
	case as.Code == codeInterval && a.form == formDuration:
		return formatDuration(time.Duration(a.bits)), nil
	case as.Code == codeUUID && a.form == formBytes && len(a.text) == uuidSize:
		return uuid.UUID(viewBytes(a.text)).String(), nil
	}
	text, err := a.toText()
	if err != nil {
		return "", err
	}
	switch as.Code {
	case codeString:
		return text, nil
	case codeNumeric:
		return toNumeric(text, as)
	case codeUUID:
		u, err := parseUUID(text)
		return u.String(), err
	case codeInterval:
		v, err := ParseInterval(text)
		return v.String(), err
	}
	// Spanner itself parses the text of a type newer than this driver.
	if a.Type == String {
		return text, nil
	}
	return "", errUnknownType
}

// toText returns a scalar as text that identifies it.
func (a *Arg) toText() (string, error) {
	switch a.form {
	case formText:
		return a.text, nil
	case formBytes:
		if !utf8.ValidString(a.text) {
			return "", errNotUTF8
		}
		return a.text, nil
	case formBool:
		return strconv.FormatBool(a.bits != 0), nil
	case formInt, formDuration:
		return strconv.FormatInt(a.bits, 10), nil
	case formFloat:
		return FormatFloat(a.float(), floatBits(a.Type)), nil
	case formUUID:
		return uuid.UUID(viewBytes(a.text)).String(), nil
	case formTime:
		if a.Type == Date {
			return a.time().Format(time.DateOnly), nil
		}
		if a.offset%60 != 0 { // RFC 3339 cannot write such an offset.
			return a.time().UTC().Format(time.RFC3339Nano), nil
		}
		return a.time().Format(time.RFC3339Nano), nil
	}
	return "", errMismatch
}

func (a *Arg) toBool() (bool, error) {
	if a.form == formBool {
		return a.bits != 0, nil
	}
	text, err := a.toText()
	if err != nil {
		return false, err
	}
	return parseBool(text)
}

func (a *Arg) toInt() (int64, error) {
	switch a.form {
	case formInt, formDuration, formBool:
		return a.bits, nil
	case formFloat:
		return floatToInt(a.float())
	}
	text, err := a.toText()
	if err != nil {
		return 0, err
	}
	return textToInt(text)
}

func (a *Arg) toFloat(bits int) (float64, error) {
	if a.form == formFloat {
		return narrow(a.float(), bits)
	}
	text, err := a.toText()
	if err != nil {
		return 0, err
	}
	return textToFloat(text, bits)
}

func (a *Arg) appendTime(b []byte, as *Type) ([]byte, error) {
	if a.form != formTime {
		text, err := a.toText()
		if err != nil {
			return nil, err
		}
		t, err := textToTime(text, as)
		var parsed Arg
		if err != nil {
			return nil, err
		} else if err := parsed.setTime(t); err != nil {
			return nil, err
		}
		return parsed.appendTime(b, as)
	}
	seconds := a.bits
	if as.Code == codeDate {
		if seconds += int64(a.offset); seconds%secondsPerDay != 0 || a.nanos != 0 {
			return nil, errTimeOfDay
		}
	} else if a.Type == Date {
		return nil, errNoZone
	}
	if !inYears(seconds) {
		return nil, errYear
	}
	b, mark := wire.Open(b, wire.StringField)
	b = time.Unix(seconds, int64(a.nanos)).UTC().AppendFormat(b, time.RFC3339Nano)
	if as.Code == codeDate {
		b = b[:mark+len(time.DateOnly)]
	}
	return wire.Close(b, mark), nil
}

func appendInt(b []byte, v int64) []byte {
	b, mark := wire.Open(b, wire.StringField)
	return wire.Close(strconv.AppendInt(b, v, 10), mark)
}

func appendFloat(b []byte, v float64) []byte {
	if math.IsNaN(v) || math.IsInf(v, 0) {
		return wire.AppendString(b, FormatFloat(v, 64))
	}
	return wire.AppendNumber(b, v)
}

func appendBase64(b, data []byte) []byte {
	size := base64.StdEncoding.EncodedLen(len(data))
	b = protowire.AppendTag(b, wire.StringField, protowire.BytesType)
	b = slices.Grow(protowire.AppendVarint(b, uint64(size)), size)
	base64.StdEncoding.Encode(b[len(b):len(b)+size], data)
	return b[:len(b)+size]
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "t", "yes", "y", "on", "1":
		return true, nil
	case "false", "f", "no", "n", "off", "0":
		return false, nil
	}
	return false, errors.New("it is neither true nor false")
}

func parseUUID(text string) (uuid.UUID, error) {
	u, err := uuid.Parse(strings.TrimSpace(text))
	if err != nil {
		return u, errors.New("it is not a UUID")
	}
	return u, nil
}
