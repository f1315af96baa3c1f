package dsn

import (
	"encoding/base64"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/timestamppb"
)

type (
	isolation = spannerpb.TransactionOptions_IsolationLevel
	lockMode  = spannerpb.TransactionOptions_ReadWrite_ReadLockMode
	priority  = spannerpb.RequestOptions_Priority
)

var (
	dialects = enum[Dialect]{
		{0, []string{"unspecified", "database_dialect_unspecified"}},
		{GoogleSQL, []string{"googlesql", "google_standard_sql"}},
		{PostgreSQL, []string{"postgresql", "postgres"}},
	}
	// A level that Spanner lacks runs at the next stronger one. Its
	// serializable transactions are linearizable too.
	isolations = enum[isolation]{
		{0, []string{"default", "unspecified", "isolation_level_unspecified"}},
		{spannerpb.TransactionOptions_SERIALIZABLE, []string{"serializable", "linearizable"}},
		{spannerpb.TransactionOptions_REPEATABLE_READ, []string{
			"repeatable_read", "snapshot", "write_committed", "read_committed", "read_uncommitted"}},
	}
	lockModes = enum[lockMode]{
		{0, []string{"unspecified", "default", "read_lock_mode_unspecified"}},
		{spannerpb.TransactionOptions_ReadWrite_PESSIMISTIC, []string{"pessimistic"}},
		{spannerpb.TransactionOptions_ReadWrite_OPTIMISTIC, []string{"optimistic"}},
	}
	priorities = enum[priority]{
		{0, []string{"unspecified", "default", "priority_unspecified"}},
		{spannerpb.RequestOptions_PRIORITY_LOW, []string{"low", "priority_low"}},
		{spannerpb.RequestOptions_PRIORITY_MEDIUM, []string{"medium", "priority_medium"}},
		{spannerpb.RequestOptions_PRIORITY_HIGH, []string{"high", "priority_high"}},
	}
	beginOptions = enum[bool]{
		{false, []string{"inlined", "inlined_begin_transaction", "default", "default_begin_transaction"}},
		{true, []string{"explicit", "explicit_begin_transaction"}},
	}
	dmlModes      = enum[bool]{{false, []string{"transactional"}}, {true, []string{"partitioned_non_atomic"}}}
	instanceTypes = enum[bool]{{false, []string{"cloud"}}, {true, []string{"omni"}}}
	sslModes      = enum[bool]{
		{false, []string{"verify-full", "verify-ca", "require"}},
		{true, []string{"disable"}},
	}
	ddlModes = enum[DDLMode]{
		{DDLSync, []string{"sync"}}, {DDLAsync, []string{"async"}}, {DDLAsyncWait, []string{"async_wait"}},
	}
	inactivePolicies = enum[InactivePolicy]{
		{InactiveWarn, []string{"warn"}}, {InactiveClose, []string{"close"}}, {InactiveOff, []string{"off"}},
	}
	stateTypes = enum[StateType]{
		{StateDefault, []string{"default"}},
		{StateTransactional, []string{"transactional"}},
		{StateNonTransactional, []string{"non_transactional"}},
	}
	bounds = enum[Bound]{
		{Strong, []string{"strong"}},
		{ExactStaleness, []string{"exact_staleness"}},
		{MaxStaleness, []string{"max_staleness"}},
		{ReadTimestamp, []string{"read_timestamp"}},
		{MinReadTimestamp, []string{"min_read_timestamp"}},
	}
)

// postgresIsolation names a level as PostgreSQL does, which has no "default".
func postgresIsolation(level isolation) string {
	if level == spannerpb.TransactionOptions_REPEATABLE_READ {
		return "repeatable read"
	}
	return "serializable"
}

func parseLine(s string) (string, error) {
	if !utf8.ValidString(s) || strings.ContainsFunc(s, unicode.IsControl) {
		return "", errors.New("want UTF-8 text without control characters")
	}
	return s, nil
}

func parseTag(s string) (string, error) {
	if strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' }) {
		return "", errors.New("want printable ASCII, which is all that Spanner allows in a tag")
	}
	return s, nil
}

// parseWord guards a value that the driver writes into SQL.
func parseWord(s string) (string, error) {
	if !madeOf(s, "_") {
		return "", errors.New("want letters, digits and underscores")
	}
	return s, nil
}

func parseAddress(s string) (string, error) {
	if !madeOf(s, "-_.:/[]%") {
		return "", errors.New("want host or host:port")
	}
	return s, nil
}

// madeOf reports whether s has only ASCII letters, digits and the given punctuation.
func madeOf(s, punctuation string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool {
		alphanumeric := r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r))
		return !alphanumeric && !strings.ContainsRune(punctuation, r)
	})
}

func parseEncoding(s string) (string, error) {
	switch strings.ReplaceAll(fold(s), "-", "") {
	case "utf8", "unicode":
		return "UTF8", nil
	case "sqlascii": // asks for no conversion
		return "SQL_ASCII", nil
	}
	return "", errors.New("want UTF8, the only encoding that Spanner has")
}

func parseCommitDelay(s string) (time.Duration, error) {
	d, err := parseDuration(s)
	if d > 500*time.Millisecond {
		return 0, errors.New("want at most 500ms, which is Spanner's limit")
	}
	return d, err
}

// toStdBase64 also restores a "+" that URL decoding made a space.
var toStdBase64 = strings.NewReplacer("-", "+", " ", "+", "_", "/", "=", "")

func parseCredentialsJSON(s string) (string, error) {
	if s = trim(s); s == "" {
		return "", nil
	}
	if decoded, err := base64.RawStdEncoding.DecodeString(toStdBase64.Replace(s)); err == nil {
		s = trim(string(decoded))
	}
	if v := jsontext.Value(s); v.Kind() != '{' || !v.IsValid() {
		return "", errors.New("want a JSON object, as it is or in base64")
	}
	return s, nil
}

func parseStaleness(s string) (Staleness, error) {
	name, argument, _ := strings.Cut(strings.Join(strings.Fields(s), " "), " ")
	bound, err := bounds.parse(name)
	staleness := Staleness{Bound: bound}
	switch bound {
	case ExactStaleness, MaxStaleness:
		staleness.Age, err = parseDuration(argument)
	case ReadTimestamp, MinReadTimestamp:
		// The "+" of a zone arrives from a URL as a space.
		staleness.Time, err = time.Parse(time.RFC3339Nano, strings.ToUpper(strings.ReplaceAll(argument, " ", "+")))
		staleness.Time = staleness.Time.UTC()
		err = errors.Join(err, timestamppb.New(staleness.Time).CheckValid())
	}
	if err != nil || (bound == Strong) != (argument == "") {
		return Staleness{}, errors.New("want strong, exact_staleness or max_staleness with a duration such as 10s, " +
			"or read_timestamp or min_read_timestamp with a time such as 2026-01-31T12:00:00Z")
	}
	return staleness, nil
}

// String returns the bound as a value of read_only_staleness.
func (s Staleness) String() string {
	name := bounds.name(s.Bound)
	switch s.Bound {
	case ExactStaleness, MaxStaleness:
		return name + " " + s.Age.String()
	case ReadTimestamp, MinReadTimestamp:
		return name + " " + s.Time.UTC().Format(time.RFC3339Nano)
	}
	return name
}

func parseDirectedRead(s string) (*spannerpb.DirectedReadOptions, error) {
	if strings.TrimSpace(s) == "" || isNull(s) {
		return nil, nil
	}
	options := new(spannerpb.DirectedReadOptions)
	if protojson.Unmarshal([]byte(s), options) != nil {
		return nil, errors.New(`want DirectedReadOptions in JSON, such as ` +
			`{"includeReplicas":{"replicaSelections":[{"location":"us-east1"}]}}`)
	}
	return options, nil
}

func formatDirectedRead(options *spannerpb.DirectedReadOptions) string {
	if options == nil {
		return ""
	}
	// protojson varies its spacing on purpose.
	encoded, err := protojson.Marshal(options)
	if v := jsontext.Value(encoded); err == nil && v.Compact() == nil {
		return string(v)
	}
	return "invalid"
}

var labelWord = regexp.MustCompile(`^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$`)

func parseLabels(s string) (map[string]string, error) {
	if strings.TrimSpace(s) == "" {
		return nil, nil
	}
	labels := map[string]string{}
	for pair := range strings.SplitSeq(strings.ReplaceAll(s, ":", "="), ",") {
		key, value, _ := strings.Cut(pair, "=")
		key, value = strings.TrimSpace(key), strings.TrimSpace(value)
		if old, ok := labels[key]; ok && old != value {
			return nil, errors.New("want one value for each label")
		}
		if !labelWord.MatchString(key) || value != "" && !labelWord.MatchString(value) {
			return nil, errors.New("want labels such as app=shop,env=prod, whose names and values have " +
				"up to 63 lower-case letters, digits and inner hyphens and start with a letter")
		}
		if labels[key] = value; len(labels) > 64 {
			return nil, errors.New("want at most 64 labels")
		}
	}
	return labels, nil
}

func formatLabels(labels map[string]string) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		pairs = append(pairs, fmt.Sprintf("%s=%s", key, labels[key]))
	}
	return strings.Join(pairs, ",")
}
