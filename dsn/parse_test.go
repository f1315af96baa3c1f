package dsn

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"log/slog"
	"reflect"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/protobuf/proto"
)

const (
	path    = "projects/p/instances/i/databases/d"
	keyJSON = `{"type":"service_account","private_key":"hunter2>>>???~~~"}`
)

// at returns c for the database that path names.
func at(c Config) Config {
	c.Project, c.Instance, c.Database = "p", "i", "d"
	return c
}

func mustParse(t *testing.T, dsn string) Config {
	t.Helper()
	c, err := Parse(dsn)
	if err != nil {
		t.Fatalf("Parse(%q): %v", dsn, err)
	}
	return c
}

func equal(a, b Config) bool {
	same := proto.Equal(a.DirectedRead, b.DirectedRead)
	a.DirectedRead, b.DirectedRead = nil, nil
	return same && reflect.DeepEqual(a, b)
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want one with %q", err, want)
	}
}

var valid = []struct {
	name, dsn string
	want      Config
}{
	{"URL", "spanner:///" + path + "?num_channels=8&statement_timeout=5s", at(Config{NumChannels: 8, StatementTimeout: 5 * time.Second})},
	{"URL with a host", "spanner://localhost:9010/" + path + "?auto_config_emulator=true", at(Config{Endpoint: "localhost:9010", AutoConfigEmulator: true})},
	{"bare path", path + "?min_sessions=10&max_sessions=20", at(Config{MinSessions: new(10), MaxSessions: 20})},
	{"Google's form", "h:1/" + path + ";usePlainText=true;dialect=POSTGRESQL;", at(Config{Endpoint: "h:1", UsePlainText: true, Dialect: PostgreSQL})},
	{"golang-migrate's form", "spanner://" + path, at(Config{})},
	{"PostgreSQL URL", "postgresql://me:pw@h:1/" + path + "?sslmode=disable", at(Config{Endpoint: "h:1", UsePlainText: true})},
	{"sslmode=prefer decides nothing", "postgres://h/" + path + "?use_plain_text=true&sslmode=prefer", at(Config{Endpoint: "h", UsePlainText: true})},
	{"IPv6 host", "spanner://[::1]:9010/" + path, at(Config{Endpoint: "[::1]:9010"})},
	{"endpoint replaces the host", "a:1/" + path + ";endpoint=dns:///b:2", at(Config{Endpoint: "dns:///b:2"})},
	{"no database", "projects/example.com:p/instances/i", Config{Project: "example.com:p", Instance: "i"}},
	{"Omni", "h:15000/databases/d;type=OMNI", Config{Endpoint: "h:15000", Database: "d", Omni: true}},
	{"Omni by its old key", "h:15000/instances/i/databases/d;isExperimentalHost=true", Config{Endpoint: "h:15000", Instance: "i", Database: "d", Omni: true}},
	{"BOM, space and CRLF", "\uFEFF  " + path + "/ ; num_channels = 2 ;\r\n", at(Config{NumChannels: 2})},
	{"mixed separators", path + "?database_role=r&optimizer_version=7;statement_tag=t", at(Config{DatabaseRole: "r", OptimizerVersion: "7", StatementTag: "t"})},
	{"& after ; separates only before a key", path + ";statement_tag=a=1&b=2&num_channels=2", at(Config{StatementTag: "a=1&b=2", NumChannels: 2})},
	{"a URL has escapes", "spanner:///" + path + "?statement_tag=a%26b+c", at(Config{StatementTag: "a&b c"})},
	{"other forms have none", path + "?credentials=/a%20b+c", at(Config{CredentialsFile: "/a%20b+c"})},
	{"a repeated key with one meaning", path + ";statement_timeout=1s;statementTimeout=1000", at(Config{StatementTimeout: time.Second})},
	{"durations", path + ";connect_timeout=250;statement_timeout=NULL;transaction_timeout=2 min", at(Config{ConnectTimeout: 250 * time.Millisecond, TransactionTimeout: 2 * time.Minute})},
	{"zero and false are not absence", path + ";min_sessions=0;multiplexed_sessions=off", at(Config{MinSessions: new(0), MultiplexedSessions: new(false)})},
	{"raw JSON", path + ";credentials_json=" + keyJSON, at(Config{CredentialsJSON: keyJSON})},
	{"base64 in a URL", "spanner:///" + path + "?credentials_json=" + base64.StdEncoding.EncodeToString([]byte(keyJSON)), at(Config{CredentialsJSON: keyJSON})},
	{"URL-safe base64", path + ";credentials_json=" + base64.RawURLEncoding.EncodeToString([]byte("\uFEFF"+keyJSON+"\r\n")), at(Config{CredentialsJSON: keyJSON})},
	{"labels", path + ";session_labels=app=shop, env:prod", at(Config{SessionLabels: map[string]string{"app": "shop", "env": "prod"}})},
	{"a weak isolation level", path + ";isolation_level=Read Committed", at(Config{IsolationLevel: spannerpb.TransactionOptions_REPEATABLE_READ})},
	{"negated key", path + ";retryAbortsInternally=false", at(Config{DisableAbortRetry: true})},
	{"a zone in a URL", "spanner:///" + path + "?read_only_staleness=READ_TIMESTAMP+2026-01-31T12:00:00+01:00",
		at(Config{Staleness: Staleness{Bound: ReadTimestamp, Time: time.Date(2026, 1, 31, 11, 0, 0, 0, time.UTC)}})},
	{"directed read", path + `;directed_read={"includeReplicas":{"autoFailoverDisabled":true}}`, at(Config{DirectedRead: &spannerpb.DirectedReadOptions{
		Replicas: &spannerpb.DirectedReadOptions_IncludeReplicas_{IncludeReplicas: &spannerpb.DirectedReadOptions_IncludeReplicas{AutoFailoverDisabled: true}}}})},
	{"needless keys", path + ";decode_numeric_to_string=true;auto_batch_dml_update_count=3", at(Config{})},
}

func TestParse(t *testing.T) {
	for _, tt := range valid {
		t.Run(tt.name, func(t *testing.T) {
			if got := mustParse(t, tt.dsn); !equal(got, tt.want) {
				t.Errorf("got  %s\nwant %s", got.Format(), tt.want.Format())
			}
		})
	}
}

func TestParseNamesTheFault(t *testing.T) {
	for dsn, want := range map[string]string{
		"":                                  "no project",
		"projects/p/databases/d":            "no instance",
		"projects/p/instances/i/database/d": "want [host:port/]projects/",
		"projects/p/instances/i/databases/": "want [host:port/]projects/",
		"mysql://h/" + path:                 "scheme",
		"spanner://me@h/" + path:            "use the credentials parameter",
		"databases/d;type=omni":             "type=omni needs",
		path + "&num_channels=2":            "database ID",
		path + "?num_chanels=2":             `"num_chanels"; did you mean num_channels?`,
		path + "?staleness=strong":          "did you mean read_only_staleness?",
		path + "?num_channels":              "num_channels has no value",
		path + "?num_channels=2;what":       "what follows num_channels",
		path + "?num_channels=many":         `"many" for num_channels`,
		path + "?max_channels=257":          "max_channels: want a whole number from 0 to 256",
		path + "?use_plain_text=":           "use_plain_text: want true or false",
		path + "?statement_timeout=-1s":     "statement_timeout",
		path + "?statement_timeout=1 5s":    "statement_timeout",
		path + "?max_commit_delay=501":      "at most 500ms",
		path + "?rpc_priority=urgent":       "low, medium, high",
		path + "?statement_tag=café":        "printable ASCII",
		path + "?session_labels=App=x":      "session_labels",
		path + "?client_encoding=latin1":    "client_encoding",
		path + "?commit_timestamp=1":        "commit_timestamp is read-only",
		path + "?directed_read={x}":         "directed_read",
		path + "?send_typed_strings=maybe":  "send_typed_strings",

		path + "?default_sequence_kind=a')":                            "default_sequence_kind",
		path + "?read_only_staleness=max_staleness":                    "read_only_staleness",
		path + "?num_channels=1&numChannels=2":                         "num_channels is given twice",
		path + "?use_plain_text=true&sslmode=require":                  "sslmode contradicts use_plain_text",
		path + "?num_channels=2&dynamic_channels=true":                 "num_channels contradicts dynamic_channels",
		path + "?max_channels=20":                                      "max_channels needs dynamic_channels",
		path + "?min_sessions=5&max_sessions=4":                        "min_sessions (5) is more than max_sessions (4)",
		path + "?credentials=f&credentials_json={}":                    "credentials contradicts credentials_json",
		path + "?credentials=f&auto_config_emulator=true":              "auto_config_emulator contradicts credentials",
		path + "?ca_cert_file=f&use_plain_text=true":                   "use_plain_text contradicts ca_cert_file",
		path + "?client_cert_file=f":                                   "client_cert_key",
		"spanner:///" + path + "?statement_tag=5%":                     "statement_tag has a bad escape",
		"Spanner.googleapis.com:443/" + path + ";autoConfigEmulator=1": "googleapis.com",
		path + "?statement_tag=" + strings.Repeat("x", maxLength):      "longer than 1 MiB",
	} {
		t.Run(want, func(t *testing.T) {
			_, err := Parse(dsn)
			wantError(t, err, want)
		})
	}
}

func TestSecretsStayOutOfErrors(t *testing.T) {
	for _, dsn := range []string{
		path + ";credentials_json=hunter2",
		path + ";credentials_jsn=hunter2",
		path + `;credentials_json={"a":"b;hunter2"}`,
		path + ";num_channels=2,credentials_json=hunter2",
		path + ";credentials_json:" + keyJSON + "=",
		path + " credentials_json=hunter2",
		path + ";credentials=hunter2;credentials=hunter22",
		"spanner:///" + path + "?credentials=hunter2%",
		"spanner://me:hunter2@h/" + path,
		"postgres://me:x?hunter2@h/" + path,
	} {
		if _, err := Parse(dsn); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("Parse(%q): %v", dsn, err)
		}
	}
}

func TestSecretsStayOutOfLogs(t *testing.T) {
	c := at(Config{CredentialsJSON: keyJSON, CredentialsFile: "hunter2", ClientCertKey: "hunter2"})
	var out bytes.Buffer
	fmt.Fprintf(&out, "%v %+v %#v %s %v", c, c, c, &c, []Config{c})
	slog.New(slog.NewJSONHandler(&out, nil)).Info("open", "config", c)
	if s := out.String(); strings.Contains(s, "hunter2") || strings.Count(s, "credentials_json=REDACTED") != 6 {
		t.Error(s)
	}
}

func FuzzRoundTrip(f *testing.F) {
	clearEnvironment(f)
	for _, tt := range valid {
		f.Add(tt.dsn)
	}
	f.Fuzz(func(t *testing.T, dsn string) {
		c, err := Parse(dsn)
		if err != nil {
			return
		}
		if again := mustParse(t, c.Format()); !equal(again, c) {
			t.Fatalf("%s came back as %s", c.Format(), again.Format())
		}
		resolved, err := c.Resolve()
		if err != nil {
			return
		}
		if again, err := mustParse(t, resolved.Format()).Resolve(); err != nil || !equal(again, resolved) {
			t.Fatalf("%s resolved to %s, %v", resolved.Format(), again.Format(), err)
		}
	})
}
