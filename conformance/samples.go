package conformance

import (
	"bytes"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"time"
	"uuid"

	"cloud.google.com/go/civil"
)

// Types such as programs declare.
type (
	label  string
	count  int32
	ratio  float64
	flag   bool
	blob   []byte
	moment time.Time
	counts []count

	// decimal converts as the decimal libraries do: to text, and from it.
	decimal string
	// document converts as the JSON types of ORMs do.
	document struct{ N int64 }
	// broken has a Value method that fails.
	broken struct{}
)

func (d decimal) Value() (driver.Value, error) { return string(d), nil }

func (d *decimal) Scan(src any) error {
	text, ok := src.(string)
	if !ok {
		return fmt.Errorf("a decimal cannot hold %T", src)
	}
	*d = decimal(text)
	return nil
}

func (d document) Value() (driver.Value, error) { return json.Marshal(d) }

func (d *document) Scan(src any) error {
	data, ok := src.([]byte)
	if !ok {
		return fmt.Errorf("a document cannot hold %T", src)
	}
	return json.Unmarshal(data, d)
}

func (broken) Value() (driver.Value, error) { return nil, errors.New("no value today") }

const (
	uuidText = "f81d4fae-7dec-11d0-a765-00a0c91e6bf6"
	// No float64 holds these two numbers.
	oddInteger  = 1<<53 + 1
	longDecimal = "12345678901234567890.123456789"
	oddJSON     = `{"N":9007199254740993}`
)

var (
	sampleUUID = uuid.MustParse(uuidText)
	abcd       = []byte("abcd")

	tokyo      = time.FixedZone("JST", 9*60*60)
	losAngeles = time.FixedZone("PST", -8*60*60)
	noon       = time.Date(2024, 2, 29, 12, 0, 0, 123456789, time.UTC)
	leapDay    = time.Date(2024, 2, 29, 0, 0, 0, 0, time.UTC)
	leapDate   = civil.DateOf(leapDay)
)

func rat(text string) *big.Rat {
	r, _ := new(big.Rat).SetString(text)
	return r
}

// same is reflect.DeepEqual, except that NaN equals NaN and that JSON may be
// spaced in any way.
func same(got, want any) bool {
	switch want := want.(type) {
	case float64:
		got, ok := got.(float64)
		return ok && (got == want || math.IsNaN(got) && math.IsNaN(want))
	case big.Rat:
		got, ok := got.(big.Rat)
		return ok && got.Cmp(&want) == 0
	}
	return reflect.DeepEqual(compact(got), want)
}

// compact takes out the spaces that the PostgreSQL dialect puts into an object.
func compact(v any) any {
	object := func(text []byte) []byte {
		var b bytes.Buffer
		if !bytes.HasPrefix(text, []byte("{")) || json.Compact(&b, text) != nil {
			return text
		}
		return b.Bytes()
	}
	switch v := v.(type) {
	case []byte:
		return object(v)
	case json.RawMessage:
		return json.RawMessage(object(v))
	case string:
		return string(object([]byte(v)))
	}
	return v
}
