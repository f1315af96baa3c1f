package conformance

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"strings"
	"testing"

	"github.com/spandrel/spandrel"
	"github.com/spandrel/spandrel/errmap"
)

// A rule is one thing that must hold. It starts with an empty table of items.
type rule struct {
	name  string
	check func(c *check)
}

// Run runs the suite as subtests of t, on the database that dsn names. A rule
// that needs something the server or a wrapping driver lacks is skipped, with
// the reason. Apart from its tables, Run changes nothing outside t.
func Run(t *testing.T, driverName, dsn string) {
	s := open(t, driverName, dsn)
	s.createTables(t)
	for _, group := range []struct {
		name  string
		rules []rule
	}{
		{"contract", contractRules},
		{"statements", statementRules},
		{"scripts", scriptRules},
		{"transactions", transactionRules},
		{"settings", settingRules},
		{"batches", batchRules},
		{"bulk", bulkRules},
		{"arguments", argumentRules},
		{"parameters", parameterRules},
		{"results", resultRules},
	} {
		t.Run(group.name, func(t *testing.T) {
			for _, r := range group.rules {
				s.in(t).run(r.name, func(c *check) {
					if s.lost == nil {
						s.lost = c.try("DELETE FROM {items} WHERE true")
					}
					c.must(s.lost)
					r.check(c)
				})
			}
		})
	}
}

// A suite is what all rules share.
type suite struct {
	driverName, dsn string
	db              *sql.DB
	postgres        bool
	// names expands the words in braces that the rules' SQL holds.
	names *strings.Replacer
	// lacks has the reason why each missing feature is taken to be missing.
	lacks map[feature]error
	// lost is why the database stopped serving. Later rules fail without waiting for it.
	lost error
	// lastID numbers the rows of the table of types, and makes SQL text unique.
	lastID int64
}

// A feature is something that not every server or wrapping driver has.
type feature string

const (
	uuidType     feature = "the UUID type"
	intervalType feature = "the INTERVAL type"
	scanColumn   feature = "a wrapping driver that passes ScanColumn on"
)

func open(t *testing.T, driverName, dsn string) *suite {
	db, err := sql.Open(driverName, dsn)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := db.Close(); err != nil {
			t.Errorf("closing the sql.DB: %v", err)
		}
	})
	var dialect string
	if err := db.QueryRowContext(t.Context(), "SHOW database_dialect").Scan(&dialect); err != nil {
		t.Fatalf("cannot reach the database: %v", err)
	}
	s := &suite{driverName: driverName, dsn: dsn, db: db, postgres: dialect == "POSTGRESQL", lacks: map[feature]error{}}
	prefix := "conformance_" + strings.ToLower(rand.Text()[:10]) + "_"
	t.Logf("dialect %s; the tables are named %s*", dialect, prefix)
	s.names = strings.NewReplacer(
		"{items}", prefix+"items", "{types}", prefix+"types", "{made}", prefix+"made", "{unmade}", prefix+"unmade",
		"{returning}", s.either("THEN RETURN", "RETURNING"),
		"{1}", s.either("@p1", "$1"), "{2}", s.either("@p2", "$2"),
		"{in list}", s.either("IN UNNEST", "= ANY"),
	)
	s.detect(t)
	return s
}

// either returns the text for the database's dialect.
func (s *suite) either(googleSQL, postgreSQL string) string {
	if s.postgres {
		return postgreSQL
	}
	return googleSQL
}

func (s *suite) detect(t *testing.T) {
	for f, query := range map[feature]string{
		uuidType:     "SELECT CAST('" + uuidText + "' AS UUID)",
		intervalType: s.either("SELECT INTERVAL 1 DAY", "SELECT INTERVAL '1 day'"),
	} {
		err := s.db.QueryRowContext(t.Context(), query).Scan(new(any))
		// Any other failure says nothing of the feature, so it must not hide a rule.
		if isAny(err, errmap.ErrInvalid, errmap.ErrSyntax, errmap.ErrNotFound, errmap.ErrUnsupported, errmap.ErrPrecondition) {
			s.lacks[f] = err
		} else if err != nil {
			t.Fatalf("looking for %s: %v", f, err)
		}
	}
	if _, own := s.db.Driver().(spandrel.Driver); !own {
		s.lacks[scanColumn] = s.db.QueryRowContext(t.Context(), "SELECT ARRAY[1]").Scan(new([]*int64))
	}
}

func isAny(err error, kinds ...error) bool {
	for _, kind := range kinds {
		if errors.Is(err, kind) {
			return true
		}
	}
	return false
}

// createTables makes all tables in one schema change, and drops them in another.
func (s *suite) createTables(t *testing.T) {
	t.Cleanup(func() {
		// The suite makes no table but these, and the test's context has ended.
		const drop = "DROP TABLE IF EXISTS {items}; DROP TABLE IF EXISTS {types}; DROP TABLE IF EXISTS {made}; DROP TABLE IF EXISTS {unmade}"
		if _, err := s.db.ExecContext(context.WithoutCancel(t.Context()), s.names.Replace(drop)); err != nil {
			t.Errorf("cannot drop the tables: %v; run %s", err, s.names.Replace(drop))
		}
	})
	items := s.either("name STRING(MAX), n INT64", "name varchar, n bigint") + ", CONSTRAINT {items}_positive CHECK (n >= 0)"
	s.in(t).exec(s.createTable("{items}", items) + ";" + s.createTable("{types}", s.typeColumns()))
}

// createTable returns the DDL of a table whose key is id.
func (s *suite) createTable(name, columns string) string {
	return "CREATE TABLE " + name + s.either(
		" (id INT64 NOT NULL, "+columns+") PRIMARY KEY (id)",
		" (id bigint PRIMARY KEY, "+columns+")")
}

// A column of the table of types is named after its type, and has a twin that
// holds an array.
type column struct {
	name, googleSQL, postgreSQL string
	// reported is what ColumnTypes calls it in the PostgreSQL dialect.
	reported string
}

func (s *suite) columns() []column {
	columns := []column{
		{"c_bool", "BOOL", "boolean", "BOOL"},
		{"c_int64", "INT64", "bigint", "INT8"},
		{"c_float32", "FLOAT32", "real", "FLOAT4"},
		{"c_float64", "FLOAT64", "double precision", "FLOAT8"},
		{"c_numeric", "NUMERIC", "numeric", "NUMERIC"},
		{"c_string", "STRING(MAX)", "varchar", "VARCHAR"},
		{"c_bytes", "BYTES(MAX)", "bytea", "BYTEA"},
		{"c_date", "DATE", "date", "DATE"},
		{"c_timestamp", "TIMESTAMP", "timestamptz", "TIMESTAMPTZ"},
		{"c_json", "JSON", "jsonb", "JSONB"},
	}
	if s.lacks[uuidType] == nil {
		columns = append(columns, column{"c_uuid", "UUID", "uuid", "UUID"})
	}
	return columns
}

func (s *suite) typeColumns() string {
	list := []string{s.either("committed TIMESTAMP OPTIONS (allow_commit_timestamp = true)", "committed spanner.commit_timestamp")}
	for _, c := range s.columns() {
		list = append(list,
			c.name+" "+s.either(c.googleSQL, c.postgreSQL),
			c.name+"_array "+s.either("ARRAY<"+c.googleSQL+">", c.postgreSQL+"[]"))
	}
	return strings.Join(list, ", ")
}
