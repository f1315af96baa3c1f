package dsn

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	google "github.com/googleapis/go-sql-spanner"
)

// The keys come from the source of go-sql-spanner, which does not export them,
// so an upgrade that adds one fails here.
func TestEveryKeyOfGoSQLSpanner(t *testing.T) {
	dir, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "github.com/googleapis/go-sql-spanner").Output()
	if err != nil {
		t.Fatal(err)
	}
	source, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), "connection_properties.go"))
	if err != nil {
		t.Fatal(err)
	}
	keys := regexp.MustCompile(`(\w+(?:ConnectionProperty|PostgresProp))\(\s*"(\w+)"`).FindAllStringSubmatch(string(source), -1)
	if len(keys) < 65 {
		t.Fatalf("found only %d keys", len(keys))
	}
	values := map[string]string{
		"connection_state_type": "NonTransactional", "dialect": "GOOGLE_STANDARD_SQL", "type": "OMNI",
		"isolation_level": "RepeatableRead", "default_transaction_isolation": "repeatable read",
		"read_lock_mode": "OPTIMISTIC", "begin_transaction_option": "ExplicitBeginTransaction",
		"autocommit_dml_mode": "Partitioned_Non_Atomic", "read_only_staleness": "EXACT_STALENESS 10s",
		"rpc_priority": "PRIORITY_LOW", "commit_priority": "HIGH", "ddl_execution_mode": "ASYNC_WAIT",
		"directed_read": "{}", "credentials_json": keyJSON, "client_encoding": "UTF8", "retry_aborts_internally": "false",
		"client_cert_file": "f;client_cert_key=k", "client_cert_key": "k;client_cert_file=f",
	}
	without := mustParse(t, "h:1/"+path)
	for _, match := range keys {
		key := match[2]
		t.Run(key, func(t *testing.T) {
			value, ok := values[key]
			if !ok {
				value = "1" // a boolean, a number, a duration and text
			}
			c, err := Parse("h:1/" + path + ";" + strings.ReplaceAll(key, "_", "") + "=" + value)
			if strings.Contains(match[1], "ReadOnly") {
				wantError(t, err, key+" is read-only")
			} else if err != nil {
				t.Error(err)
			} else if equal(c, without) && sectionOf(key) != "Accepted without effect" {
				t.Error("it has no effect, and the table does not say so")
			}
		})
	}
}

func sectionOf(key string) string {
	for _, section := range sections {
		for _, p := range section.params {
			if p.key == key {
				return section.title
			}
		}
	}
	return ""
}

func TestSameDatabaseAsGoSQLSpanner(t *testing.T) {
	t.Setenv("SPANNER_EMULATOR_HOST", "127.0.0.1:1")
	for _, dsn := range []string{
		path,
		"projects/example.com:p/instances/i-1/databases/d_1?minSessions=1;maxSessions=2",
		"projects/p/instances/i",
		"spanner.googleapis.com:443/" + path,
		"POSTGRES://user:password@localhost:9010/" + path + "?sslmode=disable",
		"postgresql:///" + path,
		"localhost:15000/databases/d;type=omni",
		"localhost:15000/" + path + ";is_experimental_host=true",
	} {
		want, err := google.ExtractConnectorConfig(dsn)
		if err != nil {
			t.Fatal(err)
		}
		c := mustParse(t, dsn)
		if c.Endpoint != want.Host || c.Database != want.Database || c.InstancePath() != "projects/"+want.Project+"/instances/"+want.Instance {
			t.Errorf("%s: got %v, want %v", dsn, c, want)
		}
	}
}
