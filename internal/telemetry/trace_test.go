package telemetry

import (
	"fmt"
	"strings"
	"testing"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/errmap"
)

// record returns the attributes of one span, with its name and status.
func record(t *testing.T, dialect dsn.Dialect, sql string, err error) map[string]string {
	recorder := tracetest.NewSpanRecorder()
	tracer := NewTracer(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder)), dsn.Config{Instance: "i", Database: "d"})
	tracer.SetDialect(dialect)
	_, span := tracer.Start(t.Context(), "SELECT", sql)
	span.End(err)
	ended := recorder.Ended()[0]
	fields := map[string]string{"name": ended.Name(), "kind": ended.SpanKind().String(), "status": ended.Status().Code.String() + ended.Status().Description}
	for _, a := range ended.Attributes() {
		fields[string(a.Key)] = a.Value.String()
	}
	return fields
}

func TestSpanFollowsTheDatabaseConventions(t *testing.T) {
	got := fmt.Sprint(record(t, dsn.GoogleSQL, "SELECT a FROM t", nil))
	want := fmt.Sprint(map[string]string{
		"name": "SELECT d", "kind": "client", "status": "Unset",
		"db.system.name": "gcp.spanner", "db.namespace": "i|d", "db.operation.name": "SELECT", "db.query.text": "SELECT a FROM t",
		"server.address": "spanner.googleapis.com", "server.port": "443",
	})
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestQueryTextHoldsNoValue(t *testing.T) {
	for name, c := range map[string]struct {
		dialect   dsn.Dialect
		sql, want string
	}{
		"literals":                      {dsn.GoogleSQL, `SELECT 'a', "b", b'c', r"""d""", 1.5e3, 0xFF, t1.c2`, `SELECT ?, ?, ?, ?, ?, ?, t1.c2`},
		"PostgreSQL literals":           {dsn.PostgreSQL, `SELECT 'a''b', E'c\'d', $x$e$x$, "name", $1`, `SELECT ?, ?, ?, "name", $1`},
		"parameters stay":               {dsn.GoogleSQL, "SELECT `a` FROM t WHERE k = @p1", "SELECT `a` FROM t WHERE k = @p1"},
		"comments":                      {dsn.GoogleSQL, "/* a */ SELECT x -- b\n# c\nFROM t", "SELECT x FROM t"},
		"an unterminated literal":       {dsn.GoogleSQL, "SELECT 'secret", "SELECT ?"},
		"dialect unknown, read alike":   {0, "SELECT 'a'", "SELECT ?"},
		"dialect unknown, read unalike": {0, `SELECT "a"`, ""},
		"a long statement is cut":       {dsn.GoogleSQL, strings.Repeat("a,", 100_000), strings.Repeat("a,", maxQueryText/2-1) + "a"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := record(t, c.dialect, c.sql, nil)["db.query.text"]; got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestFailureIsRecordedByCodeWithoutItsMessage(t *testing.T) {
	for kind, c := range map[string]struct {
		err   error
		state string
	}{
		"ALREADY_EXISTS":  {status.Error(codes.AlreadyExists, "Row [secret] in table t already exists"), "23505"},
		"OUTCOME_UNKNOWN": {errmap.Unknown("commit", errmap.New(errmap.ErrUnavailable, "secret"), nil), "40003"},
	} {
		t.Run(kind, func(t *testing.T) {
			got := record(t, dsn.GoogleSQL, "", c.err)
			if got["error.type"] != kind || got["db.response.status_code"] != c.state || got["status"] != "Error"+kind || strings.Contains(fmt.Sprint(got), "secret") {
				t.Errorf("got %v", got)
			}
		})
	}
}

func TestTracingThatIsOffAllocatesNothing(t *testing.T) {
	tracer, err := NewTracer(nil, dsn.Config{}), status.Error(codes.Aborted, "")
	if n := testing.AllocsPerRun(100, func() {
		_, span := tracer.Start(t.Context(), "SELECT", "SELECT 1")
		span.End(err)
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
