package gormspanner

import (
	"database/sql/driver"
	"encoding/hex"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"gorm.io/gorm/schema"

	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/sqltext"
)

// literal returns a value as SQL, for DDL, which has no parameters.
func (d *dialector) literal(v any) (string, error) {
	if list, ok := v.([]any); ok { // a long IN list
		elements := make([]string, len(list))
		for i, element := range list {
			var err error
			if elements[i], err = d.literal(element); err != nil {
				return "", err
			}
		}
		return "ARRAY[" + strings.Join(elements, ", ") + "]", nil
	}
	v, err := driver.DefaultParameterConverter.ConvertValue(v)
	if err != nil {
		return "", errmap.New(errmap.ErrConversion, "a value in a schema change must be a scalar: %w", err)
	}
	switch v := v.(type) {
	case nil:
		return "NULL", nil
	case string:
		return d.stringLiteral(v), nil
	case time.Time:
		return d.stringLiteral(v.UTC().Format(time.RFC3339Nano)) + d.pick("", "::timestamptz"), nil
	case []byte:
		return fmt.Sprintf(d.pick("FROM_HEX('%s')", `'\x%s'::bytea`), hex.EncodeToString(v)), nil
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			word := strings.NewReplacer("+", "", "Inf", "Infinity").Replace(fmt.Sprint(v))
			return "CAST('" + word + "' AS " + d.spell(columnType{scalar: float64Type}) + ")", nil
		}
		return strconv.FormatFloat(v, 'f', -1, 64), nil
	default:
		return fmt.Sprint(v), nil
	}
}

var googleSQLEscapes = strings.NewReplacer(`\`, `\\`, `'`, `\'`, "\n", `\n`, "\r", `\r`)

func (d *dialector) stringLiteral(s string) string {
	return "'" + d.pick(googleSQLEscapes.Replace(s), strings.ReplaceAll(s, "'", "''")) + "'"
}

var (
	numberPattern = regexp.MustCompile(`^-?\d+(\.\d+)?$`)
	nowPattern    = regexp.MustCompile(`(?i)^(now|current_timestamp|getdate)(\(\d*\))?$`)
	uuidPattern   = regexp.MustCompile(`(?i)^\(?(gen_random_uuid|uuid_generate_v4|uuid|newid|generate_uuid)\(\)\)?$`)
)

// defaultOf returns the expression for a field's default, or "".
func (d *dialector) defaultOf(field *schema.Field, t columnType) string {
	text, value := field.DefaultValue, field.DefaultValueInterface
	if value == nil {
		tokens := slices.Collect(sqltext.Tokens(text, d.dialect))
		switch {
		case !field.HasDefaultValue || text == "" || text == leaveDefault || strings.EqualFold(text, "null"):
			return ""
		case nowPattern.MatchString(text):
			return d.pick("CURRENT_TIMESTAMP()", "CURRENT_TIMESTAMP")
		case uuidPattern.MatchString(text):
			return d.pick("GENERATE_UUID()", "spanner.generate_uuid()")
		case len(tokens) != 1 || tokens[0].Kind != sqltext.String || text[0] != '\'':
			return text
		}
		value = tokens[0].Value()
	}
	// GORM reads the default as the field's Go type, which the column may not have.
	switch v := value.(type) {
	case string:
		switch {
		case t.scalar == bytesType && !t.array:
			value = []byte(v)
		case d.postgres():
		case t.array && v == "{}":
			return "[]"
		case t.scalar == jsonType:
			return "JSON " + d.stringLiteral(v)
		case t.scalar != stringType && numberPattern.MatchString(v):
			return v
		}
	case time.Time:
		if t.scalar == dateType {
			value = v.Format(time.DateOnly)
		}
	}
	literal, err := d.literal(value)
	if err != nil {
		return text // an integer beyond INT64, for Spanner to refuse
	}
	// The PostgreSQL dialect does not give a default's literal the column's type.
	if d.postgres() && t.scalar != nil && !strings.HasSuffix(literal, "::"+t.scalar.postgreSQL) && (t.array || t.scalar != stringType) {
		return "(" + literal + ")::" + d.spell(columnType{scalar: t.scalar, array: t.array})
	}
	return literal
}

// leaveDefault is GORM's way to say that the default is the database's business.
const leaveDefault = "(-)"

// bare reduces an expression to a form that survives Spanner's rewriting of it:
// no parentheses, casts, quotes or capitals. Of a literal it leaves the value.
func (d *dialector) bare(expression string) string {
	var b strings.Builder
	inCast := false
	for t := range sqltext.Tokens(expression, d.dialect) {
		switch {
		case t.Text == ":" || t.Text == "::":
			inCast = true
		case inCast && (t.Kind == sqltext.Word || t.Is("[") || t.Is("]")), t.Is("("), t.Is(")"), t.Is("JSON"):
		case t.Kind == sqltext.Word:
			b.WriteString(strings.ToLower(t.Text))
		default:
			b.WriteString(t.Value())
			inCast = false
		}
	}
	return b.String()
}

// sameDefault reports whether a stored default is the one that a field asks for.
func (d *dialector) sameDefault(field *schema.Field, t columnType, stored string) bool {
	wanted := d.defaultOf(field, t)
	if strings.EqualFold(stored, "null") || strings.HasPrefix(stored, "NULL::") {
		stored = ""
	}
	if wanted == "" || stored == "" {
		return wanted == stored
	}
	stored, wanted = d.bare(stored), d.bare(wanted)
	if x, err := strconv.ParseFloat(stored, 64); err == nil && t.scalar != stringType && t.scalar != intType {
		y, err := strconv.ParseFloat(wanted, 64)
		return err == nil && x == y
	}
	if v, ok := field.DefaultValueInterface.(time.Time); ok {
		// The PostgreSQL dialect rewrites a time, and GORM's own spelling has no zone.
		for _, layout := range []string{time.RFC3339, "2006-01-02 15:04:05Z07", "2006-01-02 15:04:05Z07:00", time.DateTime} {
			if parsed, err := time.ParseInLocation(layout, stored, v.Location()); err == nil {
				return parsed.Equal(v)
			}
		}
	}
	return stored == wanted || field.DefaultValueInterface == nil && stored == d.bare(field.DefaultValue)
}
