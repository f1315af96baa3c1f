package value

import (
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/segmentio/asm/base64"
)

// Documents follow encoding/json, whose tags and habits users' types assume,
// except where it would change text in silence.
var (
	marshalOptions = json.JoinOptions(jsonv1.DefaultOptionsV1(), jsontext.AllowInvalidUTF8(false), jsontext.EscapeForHTML(false))

	unmarshalOptions = json.JoinOptions(jsonv1.DefaultOptionsV1(), json.WithUnmarshalers(json.UnmarshalFromFunc(exactNumber)))
)

func marshalJSON(v any) ([]byte, error) { return json.Marshal(v, marshalOptions) }

func unmarshalJSON(data []byte, dest any) error { return json.Unmarshal(data, dest, unmarshalOptions) }

// exactNumber gives an any the usual float64, or a json.Number where a float64
// would change the number.
func exactNumber(d *jsontext.Decoder, dest *any) error {
	if d.PeekKind() != '0' {
		return errors.ErrUnsupported
	}
	text, err := d.ReadValue()
	if f, inexact := textToFloat(string(text), 64); inexact == nil {
		*dest = f
	} else {
		*dest = jsonv1.Number(text)
	}
	return err
}

// toJSON returns a as a document. Text and bytes are taken to be one already.
func (a *Arg) toJSON() (string, error) {
	if a.Type != String && a.form != formBytes && a.Type.Code != codeJSON || a.form == formList || a.form == formUUID {
		b, err := a.appendJSON(nil)
		return viewString(b), err
	}
	text := strings.TrimPrefix(a.text, "\ufeff")
	switch v := jsontext.Value(viewBytes(text)); {
	case v.IsValid():
		return text, nil
	case v.IsValid(jsontext.AllowDuplicateNames(true)):
		return "", errors.New("an object repeats a name, and Spanner would drop one of the values")
	}
	return "", errors.New("it is not valid JSON")
}

// checkNumbers refuses a valid document with a number that GoogleSQL's JSON
// would round. It keeps 64-bit integers, and all other numbers as a float64.
func checkNumbers(doc string) error {
	run := 0
	for i := 0; i < len(doc) && run <= safeDigits; i++ {
		switch run++; {
		case run > 1 && (strings.HasPrefix(doc[i:], "e-") || strings.HasPrefix(doc[i:], "E-")):
			run = safeDigits + 1 // It may be too small for a float64.
		case doc[i]-'0' > 9 && doc[i] != '.':
			run = 0
		}
	}
	if run <= safeDigits {
		return nil
	}
	for d := jsontext.NewDecoder(strings.NewReader(doc)); ; {
		token, err := d.ReadToken()
		if err != nil {
			return nil // The document has ended.
		}
		if token.Kind() == '0' && !fitsJSON(token.String()) {
			return fmt.Errorf("the number at %q has more digits than Spanner keeps; write it as a string", d.StackPointer())
		}
	}
}

func fitsJSON(number string) bool {
	_, notInt := strconv.ParseInt(number, 10, 64)
	_, notUint := strconv.ParseUint(number, 10, 64)
	_, notFloat := textToFloat(number, 64)
	if notInt == nil || notUint == nil || notFloat == nil {
		return true
	}
	// Many JSON writers print a float64 with 17 digits, not with the fewest.
	f, _ := strconv.ParseFloat(number, 64)
	printed, _ := parseDecimal(strconv.FormatFloat(f, 'e', 16, 64))
	given, err := parseDecimal(number)
	return err == nil && printed == given
}

// appendJSON appends a as a part of a document, where a string is just a string.
func (a *Arg) appendJSON(b []byte) (_ []byte, err error) {
	switch {
	case a.form == formNull:
		return append(b, "null"...), nil
	case a.form == formStruct && a.text != "":
		return append(b, a.text...), nil
	case a.form == formList || a.form == formStruct:
		return a.appendJSONParts(b)
	case a.Type != nil && a.Type.Code == codeJSON && a.form != formRaw:
		text, err := a.toJSON()
		return append(b, text...), err
	case a.form == formBytes:
		return jsontext.AppendQuote(b, base64.StdEncoding.EncodeToString(viewBytes(a.text)))
	}
	text, err := a.toText()
	if err != nil {
		return nil, err
	}
	switch a.Type.Code {
	case codeBool, codeInt64, codeEnum, codeFloat32, codeFloat64, codeNumeric:
		if !jsontext.Value(viewBytes(text)).IsValid() {
			return nil, errors.New("JSON has no such number")
		}
		return append(b, text...), nil
	}
	return jsontext.AppendQuote(b, text)
}

func (a *Arg) appendJSONParts(b []byte) (_ []byte, err error) {
	brackets, keyed := "[]", a.Type.hasKeys()
	if keyed {
		brackets = "{}"
	}
	b = append(b, brackets[0])
	var e Arg
	for i := range a.len() {
		if i > 0 {
			b = append(b, ',')
		}
		if keyed {
			if b, err = jsontext.AppendQuote(b, a.Type.Fields[i].Name); err != nil {
				return nil, err
			}
			b = append(b, ':')
		}
		a.element(i, &e)
		if b, err = e.appendJSON(b); err != nil {
			return nil, elementError(i, err)
		}
	}
	return append(b, brackets[1]), nil
}
