// Package copyio reads and writes the three formats of COPY: text, CSV and binary.
//
// A [Reader] splits a stream into rows of fields, and a [Writer] appends rows of
// cells. Both follow PostgreSQL, but where PostgreSQL would store a byte-order
// mark as part of the first value, the Reader drops it.
package copyio

import (
	"cmp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/ianaindex"

	"github.com/spandrel/spandrel/pgwire/internal/pgerr"
	"github.com/spandrel/spandrel/pgwire/internal/pgvalue"
)

// An Option is one option of a COPY statement, as written.
type Option struct {
	Name  string // in lower case
	Value *string
	// Columns is the list in parentheses, if there is one.
	Columns []string
}

type format uint8

const (
	textFormat format = iota
	csvFormat
	binaryFormat
)

// Options say how the data of one COPY is laid out.
type Options struct {
	format                   format
	delimiter, quote, escape byte
	null                     string
	header, matchHeader      bool
	charset                  *charmap.Charmap // nil for UTF-8
	forced                   map[string]Option
}

// Binary reports whether the values are in their binary form.
func (o *Options) Binary() bool { return o.format == binaryFormat }

func (o Option) text() string {
	if o.Value == nil {
		return ""
	}
	return *o.Value
}

var optionNames = []string{"format", "delimiter", "null", "quote", "escape", "header", "encoding", "freeze", "force_quote", "force_not_null", "force_null"}

// NewOptions checks the options of a COPY FROM, or of a COPY TO if from is false.
func NewOptions(list []Option, from bool) (*Options, error) {
	given := map[string]Option{}
	for _, option := range list {
		switch _, twice := given[option.Name]; {
		case twice:
			return nil, pgerr.New(pgerr.Syntax, "conflicting or redundant options: %s is given twice", option.Name)
		case !slices.Contains(optionNames, option.Name):
			return nil, pgerr.New(pgerr.Syntax, "option %s not recognized", pgerr.Quote(option.Name))
		case option.Value == nil && option.Columns == nil && option.Name != "header" && option.Name != "freeze":
			return nil, pgerr.New(pgerr.Syntax, "%s requires a parameter", option.Name)
		}
		given[option.Name] = option
	}
	o := &Options{delimiter: '\t', null: `\N`, quote: '"', forced: given}
	switch name := cmp.Or(given["format"].text(), "text"); name {
	case "text":
	case "csv":
		o.format, o.delimiter, o.null = csvFormat, ',', ""
	case "binary":
		o.format = binaryFormat
	default:
		return nil, pgerr.New(pgerr.BadParameter, "COPY format %s not recognized", pgerr.Quote(name)).WithHint("Use text, csv or binary.")
	}
	for _, option := range list {
		if err := o.set(option, from); err != nil {
			return nil, err
		}
	}
	if _, ok := given["escape"]; !ok {
		o.escape = o.quote
	}
	return o, o.check()
}

func (o *Options) set(option Option, from bool) error {
	name, text := option.Name, option.text()
	force := strings.HasPrefix(name, "force_")
	switch {
	case o.Binary() && (name == "delimiter" || name == "null"):
		return pgerr.New(pgerr.Syntax, "cannot specify %s in BINARY mode", strings.ToUpper(name))
	case o.format != csvFormat && (force || name == "quote" || name == "escape"):
		return pgerr.New(pgerr.Unsupported, "COPY %s available only in CSV mode", name)
	case force && from == (name == "force_quote"):
		return pgerr.New(pgerr.Unsupported, "COPY %s is not available in this direction", name)
	case force && option.Columns == nil && text != "*":
		return pgerr.New(pgerr.BadParameter, "argument to option %q must be a list of column names", name)
	}
	switch name {
	case "delimiter", "quote", "escape":
		if len(text) != 1 {
			return pgerr.New(pgerr.Unsupported, "COPY %s must be a single one-byte character", name)
		}
		*map[string]*byte{"delimiter": &o.delimiter, "quote": &o.quote, "escape": &o.escape}[name] = text[0]
	case "null":
		o.null = text
	case "header":
		var ok bool
		o.matchHeader = strings.EqualFold(text, "match")
		if o.header, ok = pgvalue.ParseBool(cmp.Or(text, "true")); o.matchHeader {
			o.header = true
		} else if !ok {
			return pgerr.New(pgerr.Syntax, `header requires a Boolean value or "match"`)
		}
		if o.header && o.Binary() || o.matchHeader && !from {
			return pgerr.New(pgerr.Unsupported, "cannot use this HEADER with this format or direction")
		}
	case "encoding":
		return o.setEncoding(text)
	}
	return nil
}

func (o *Options) setEncoding(name string) error {
	key := strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(name))
	if key == "utf8" || key == "unicode" || key == "sqlascii" {
		return nil
	}
	// The registry knows LATIN1 and its like, but spells these differently.
	key = strings.NewReplacer("windows", "windows-", "win866", "ibm866", "win", "windows-", "iso8859", "iso-8859-", "latin9", "iso-8859-15", "koi8", "koi8-").Replace(key)
	encoding, _ := ianaindex.IANA.Encoding(key) // An unknown name gives nil.
	if o.charset, _ = encoding.(*charmap.Charmap); o.charset == nil {
		return pgerr.New(pgerr.BadParameter, "COPY encoding %s is not supported", pgerr.Quote(name)).
			WithHint("Use UTF8 or a one-byte encoding such as WIN1252 or LATIN1.")
	}
	return nil
}

func (o *Options) check() error {
	csv := o.format == csvFormat
	switch {
	case o.delimiter == '\r' || o.delimiter == '\n':
		return pgerr.New(pgerr.BadParameter, "COPY delimiter cannot be newline or carriage return")
	case strings.ContainsAny(o.null, "\r\n"):
		return pgerr.New(pgerr.BadParameter, "COPY null representation cannot use newline or carriage return")
	case !csv && strings.IndexByte(`\.abcdefghijklmnopqrstuvwxyz0123456789`, o.delimiter) >= 0:
		return pgerr.New(pgerr.BadParameter, "COPY delimiter cannot be %q", string(o.delimiter))
	case csv && o.delimiter == o.quote:
		return pgerr.New(pgerr.BadParameter, "COPY delimiter and quote must be different")
	case strings.IndexByte(o.null, o.delimiter) >= 0:
		return pgerr.New(pgerr.Unsupported, "COPY delimiter must not appear in the NULL specification")
	case csv && strings.IndexByte(o.null, o.quote) >= 0:
		return pgerr.New(pgerr.Unsupported, "CSV quote character must not appear in the NULL specification")
	}
	return nil
}

// force returns, for each of the columns, whether a FORCE option names it.
func (o *Options) force(name string, columns []string) ([]bool, error) {
	option := o.forced[name]
	flags := slices.Repeat([]bool{option.text() == "*"}, len(columns))
	for _, column := range option.Columns {
		i := slices.Index(columns, column)
		if i < 0 {
			return nil, pgerr.New(pgerr.BadColumnReference, "%s column %s not referenced by COPY", strings.ToUpper(name), pgerr.Quote(column))
		}
		flags[i] = true
	}
	return flags, nil
}
