package params

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spandrel/spandrel/pgwire/internal/pgvalue"
)

type param struct {
	name, preset string
	reported     bool
	// set returns the value as SHOW gives it. It is nil if the parameter is fixed.
	set  func(text string, style *pgvalue.Style) (string, bool)
	hint string
}

var table = index([]*param{
	{name: "application_name", reported: true, set: anything},
	{name: "client_encoding", preset: "UTF8", reported: true, set: setEncoding,
		hint: "The server converts no encodings: use UTF8. COPY has an ENCODING option."},
	{name: "client_min_messages", preset: "notice", set: oneOf("debug5", "debug4", "debug3", "debug2", "debug1", "debug", "log", "info", "notice", "warning", "error"),
		hint: "Use a level such as notice, warning or error."},
	{name: "DateStyle", preset: "ISO, MDY", reported: true, set: setDateStyle,
		hint: "The output style must be ISO. The order may be MDY, DMY or YMD."},
	{name: "extra_float_digits", preset: "1", set: setFloatDigits, hint: "Use a number from -15 to 3."},
	{name: "search_path", preset: `"$user", public`, set: setSearchPath,
		hint: "Spanner looks for an unqualified name in public only. Qualify names in other schemas."},
	{name: "TimeZone", preset: "UTC", reported: true, set: setZone, hint: "Use a name such as Europe/Oslo, or a number of hours."},

	only("bytea_output", "hex", false),
	only("default_table_access_method", "heap", false),
	only("default_tablespace", "", false),
	only("idle_in_transaction_session_timeout", "0", false),
	only("idle_session_timeout", "0", false),
	only("IntervalStyle", "postgres", true),
	only("lock_timeout", "0", false),
	only("standard_conforming_strings", "on", true),

	// Spanner has nothing that these would change.
	{name: "check_function_bodies", preset: "on", set: anything},
	{name: "escape_string_warning", preset: "on", set: anything},
	{name: "jit", preset: "off", set: anything},
	{name: "row_security", preset: "on", set: anything},
	{name: "synchronous_commit", preset: "on", set: anything},
	{name: "work_mem", preset: "4MB", set: anything},
	{name: "xmloption", preset: "content", set: anything},

	{name: "in_hot_standby", preset: "off", reported: true},
	{name: "integer_datetimes", preset: "on", reported: true},
	{name: "is_superuser", preset: "off", reported: true},
	{name: "lc_collate", preset: "C"},
	{name: "lc_ctype", preset: "C"},
	{name: "max_identifier_length", preset: "63"},
	{name: "server_encoding", preset: "UTF8", reported: true},
	{name: "server_version", preset: Version, reported: true},
	{name: "server_version_num", preset: "140001"},
})

func index(params []*param) map[string]*param {
	byKey := map[string]*param{}
	for _, p := range params {
		byKey[strings.ToLower(p.name)] = p
	}
	return byKey
}

// only is a parameter that clients may set, but to one value.
func only(name, text string, reported bool) *param {
	return &param{name: name, preset: text, reported: reported, set: oneOf(text), hint: fmt.Sprintf("This server supports only '%s'.", text)}
}

func anything(text string, _ *pgvalue.Style) (string, bool) { return text, true }

func oneOf(words ...string) func(string, *pgvalue.Style) (string, bool) {
	return func(text string, _ *pgvalue.Style) (string, bool) {
		text = strings.ToLower(text)
		return text, slices.Contains(words, text)
	}
}

func setEncoding(text string, _ *pgvalue.Style) (string, bool) {
	// asyncpg sends the name in quotes.
	switch strings.NewReplacer("-", "", "_", "", "'", "").Replace(strings.ToUpper(text)) {
	case "UTF8", "UNICODE":
		return "UTF8", true
	case "SQLASCII":
		return "SQL_ASCII", true
	}
	return "", false
}

func words(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' || r == '"' })
}

func setDateStyle(text string, style *pgvalue.Style) (string, bool) {
	for _, word := range words(strings.ToUpper(text)) {
		switch word {
		case "ISO":
		case "MDY", "US", "NONEURO", "NONEUROPEAN":
			style.Order = "MDY"
		case "DMY", "EURO", "EUROPEAN":
			style.Order = "DMY"
		case "YMD":
			style.Order = word
		default:
			return "", false
		}
	}
	return "ISO, " + cmp.Or(style.Order, "MDY"), true
}

func setFloatDigits(text string, style *pgvalue.Style) (string, bool) {
	n, err := strconv.Atoi(text)
	style.FloatDigits = n
	return strconv.Itoa(n), err == nil && -15 <= n && n <= 3
}

func setSearchPath(text string, _ *pgvalue.Style) (string, bool) {
	schemas := slices.DeleteFunc(words(text), func(s string) bool { return s == "$user" || s == "pg_catalog" })
	return text, len(schemas) == 0 || schemas[0] == "public"
}

// posixZone matches a name and hours west of Greenwich, as in GMT-02:00.
var posixZone = regexp.MustCompile(`^(?:[A-Za-z]{3,6}|<[\w:+-]+>)?([+-]?)(\d\d?)(?::([0-5]\d))?$`)

func parseOffset(text string) (time.Duration, bool) {
	m := posixZone.FindStringSubmatch(text)
	if m == nil {
		return 0, false
	}
	offset, err := time.ParseDuration(m[1] + m[2] + "h" + cmp.Or(m[3], "0") + "m")
	return offset, err == nil
}

func setZone(text string, style *pgvalue.Style) (string, bool) {
	// A bare number counts east.
	if hours, err := strconv.ParseFloat(text, 64); err == nil {
		seconds := int(math.Round(hours*60)) * 60
		east, west := time.FixedZone("", seconds), time.FixedZone("", -seconds)
		layout := "-07:00"
		if hours == math.Trunc(hours) {
			layout = "-07"
		}
		style.Zone = east
		return "<" + time.Time{}.In(east).Format(layout) + ">" + time.Time{}.In(west).Format(layout), math.Abs(hours) < 16
	}
	if west, ok := parseOffset(text); ok {
		style.Zone = time.FixedZone("", -int(west.Seconds()))
		return text, west.Abs() < 16*time.Hour
	}
	if strings.EqualFold(text, "UTC") {
		text = "UTC"
	}
	style.Zone = pgvalue.LoadZone(text)
	return text, style.Zone != nil
}

// ZoneOfInterval returns the TimeZone that SET TIME ZONE INTERVAL '+02:00' asks
// for. An interval counts east, where the same text alone counts west.
func ZoneOfInterval(text string) string {
	if east, ok := parseOffset(text); ok {
		return strconv.FormatFloat(east.Hours(), 'f', -1, 64)
	}
	return text
}
