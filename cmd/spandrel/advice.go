package main

import (
	"errors"
	"syscall"

	"github.com/spandrel/spandrel/errmap"
)

const reachAdvice = "Check the host and port in the DSN or in SPANNER_EMULATOR_HOST, and any proxy or firewall on the way. " +
	"An emulator must be running, and needs use_plain_text=true."

var fixes = []struct {
	cause error
	fix   string
}{
	{errmap.ErrDatabaseNotFound, "Check the project, instance and database in the DSN. On an emulator, auto_config_emulator=true creates them."},
	{errmap.ErrUnauthenticated, `Run "gcloud auth application-default login", or name a key file with credentials=PATH in the DSN.`},
	{errmap.ErrPermission, "Grant the account roles/spanner.databaseUser on the database, or set database_role in the DSN."},
	{errmap.ErrUnavailable, reachAdvice},
	{errmap.ErrTimeout, reachAdvice},
	{syscall.EADDRINUSE, "Another program has that port: choose another with --listen or --http."},
}

// advice says how to fix a failure, if that is known.
func advice(err error) string {
	for _, f := range fixes {
		if errors.Is(err, f.cause) {
			return f.fix
		}
	}
	return ""
}
