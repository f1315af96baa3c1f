package sqltext

import (
	"reflect"
	"testing"

	"github.com/spandrel/spandrel/dsn"
)

var commands = map[string]Command{
	"set Spanner.Statement_Tag = 'It''s'": {Op: OpSet, Name: "spanner.statement_tag", Value: "It's"},
	"SET LOCAL a TO -1.5":                 {Op: OpSet, Name: "a", Value: "-1.5", Local: true},
	"SET SESSION a=10s":                   {Op: OpSet, Name: "a", Value: "10s"},
	"SET local = NULL":                    {Op: OpSet, Name: "local", Value: "NULL"},
	"SET a TO DEFAULT":                    {Op: OpSet, Name: "a", Default: true},
	"SET a TO 'default'":                  {Op: OpSet, Name: "a", Value: "default"},
	`SET search_path = "$user",b`:         {Op: OpSet, Name: "search_path", Value: "$user, b"},
	"SET TIME ZONE 'UTC'":                 {Op: OpSet, Name: "timezone", Value: "UTC"},
	"SET TIME ZONE LOCAL":                 {Op: OpSet, Name: "timezone", Default: true},
	"SET NAMES 'UTF8'":                    {Op: OpSet, Name: "client_encoding", Value: "UTF8"},
	"SET SCHEMA 's'":                      {Op: OpSet, Name: "search_path", Value: "s"},
	"SET SESSION AUTHORIZATION DEFAULT":   {Op: OpSet, Name: "session_authorization", Default: true},
	"RESET ALL":                           {Op: OpReset},
	"RESET TIME ZONE":                     {Op: OpReset, Name: "timezone"},
	"SHOW VARIABLE A":                     {Op: OpShow, Name: "a"},
	"SHOW variable":                       {Op: OpShow, Name: "variable"},
	"SHOW TRANSACTION ISOLATION LEVEL":    {Op: OpShow, Name: "transaction_isolation"},
	"SHOW TRANSACTION NOT DEFERRABLE":     {Op: OpShow, Name: "transaction_deferrable"},
	"/* a */ begin -- b":                  {Op: OpBegin},
	"START":                               {Op: OpBegin},
	"START TRANSACTION READ WRITE":        {Op: OpBegin, Modes: []Mode{{"transaction_read_only", "false"}}},
	"END WORK AND NO CHAIN":               {Op: OpCommit},
	"COMMIT TRANSACTION;":                 {Op: OpCommit},
	"ABORT":                               {Op: OpRollback},
	"SAVEPOINT Sp":                        {Op: OpSavepoint, Name: "sp"},
	`RELEASE SAVEPOINT "Sp"`:              {Op: OpRelease, Name: "Sp"},
	"RELEASE savepoint":                   {Op: OpRelease, Name: "savepoint"},
	"ROLLBACK WORK TO SAVEPOINT a":        {Op: OpRollbackTo, Name: "a"},
	"START BATCH DDL":                     {Op: OpStartBatchDDL},
	"START BATCH DML":                     {Op: OpStartBatchDML},
	"RUN BATCH":                           {Op: OpRunBatch},
	"ABORT BATCH":                         {Op: OpAbortBatch},
	`CREATE DATABASE "my-db"`:             {Op: OpCreateDatabase, Name: "my-db"},
	"drop database D":                     {Op: OpDropDatabase, Name: "d"},

	"SET TIME ZONE INTERVAL '+02:00' HOUR TO MINUTE": {Op: OpSet, Name: "timezone", Value: "+02:00"},
	"BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY, DEFERRABLE": {Op: OpBegin, Modes: []Mode{
		{"isolation_level", "read_committed"}, {"transaction_read_only", "true"}, {"transaction_deferrable", "true"}}},
	"SET TRANSACTION ISOLATION LEVEL REPEATABLE READ": {Op: OpSetTransaction, Modes: []Mode{{"isolation_level", "repeatable_read"}}},
	"SET SESSION CHARACTERISTICS AS TRANSACTION ISOLATION LEVEL SERIALIZABLE NOT DEFERRABLE": {Op: OpSetSessionCharacteristics, Modes: []Mode{
		{"isolation_level", "serializable"}, {"transaction_deferrable", "false"}}},
}

func TestCommands(t *testing.T) {
	for sql, want := range commands {
		t.Run(sql, func(t *testing.T) {
			s := mustParse(t, sql, pg).Statements[0]
			if s.Kind != Client || !reflect.DeepEqual(s.Command, want) {
				t.Errorf("got kind %d and %+v", s.Kind, s.Command)
			}
			for _, mode := range s.Command.Modes {
				if err := new(dsn.Settings).Set(mode.Name, mode.Value); err != nil {
					t.Error(err)
				}
			}
		})
	}
}

func TestRunPartitionedQuery(t *testing.T) {
	s := mustParse(t, "SELECT ?; run partitioned query @{a=b} SELECT * FROM t WHERE a = ?;", gsql).Statements[1]
	query := s.Command.Query
	if s.Kind != Client || s.Command.Op != OpRunPartitionedQuery || !reflect.DeepEqual(s.Params, query.Params) {
		t.Errorf("got %+v", s)
	}
	if got := describe(query); got != "@{a=b} SELECT * FROM t WHERE a = @p1 [p1=1]" || query.Verb != "SELECT" {
		t.Errorf("got %s", got)
	}
}
