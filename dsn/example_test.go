package dsn_test

import (
	"fmt"

	"github.com/spandrel/spandrel/dsn"
)

func ExampleParse() {
	c, _ := dsn.Parse("projects/p/instances/i/databases/d;credentials=key.json;statementTimeout=5000")
	fmt.Println(c)
	_, err := dsn.Parse("projects/p/instances/i/databases/d?num_chanels=2")
	fmt.Println(err)
	// Output:
	// spanner:///projects/p/instances/i/databases/d?credentials=REDACTED&statement_timeout=5s
	// invalid DSN: unknown parameter "num_chanels"; did you mean num_channels?
}
