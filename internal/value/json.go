package value

import (
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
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

func (a *Arg) appendJSONParts(b []byte) ([]byte, error) {
	brackets, keyed := "[]", a.Type.hasKeys()
	if keyed {
		brackets = "{}"
	}
	b = append(b, brackets[0])
	err := a.each(func(i int, e Arg) (err error) {
		if i > 0 {
			b = append(b, ',')
		}
		if keyed {
			if b, err = jsontext.AppendQuote(b, a.Type.Fields[i].Name); err != nil {
				return err
			}
			b = append(b, ':')
		}
		b, err = e.appendJSON(b)
		return err
	})
	return append(b, brackets[1]), err
}
