package dsn

import (
	"errors"
	"testing"
)

func TestSetThenShow(t *testing.T) {
	for _, tt := range []struct {
		key, value string
		want       Shown
	}{
		{"Spanner.Auto_Batch_DML", "on", Shown{"auto_batch_dml", "true", Bool}},
		{"maxPartitions", " 7 ", Shown{"max_partitions", "7", Int}},
		{"statement_timeout", "1500", Shown{"statement_timeout", "1.5s", Text}},
		{"statement_tag", "null", Shown{"statement_tag", "", Text}},
		{"ddl_async_wait_timeout", "NULL", Shown{"ddl_async_wait_timeout", "10s", Text}},
		{"read_only_staleness", "MAX_STALENESS  10s", Shown{"read_only_staleness", "max_staleness 10s", Text}},
		{"isolation_level", "snapshot", Shown{"isolation_level", "repeatable_read", Text}},
		{"default_transaction_isolation", "read committed", Shown{"default_transaction_isolation", "repeatable read", Text}},
		{"transaction_isolation", "default", Shown{"transaction_isolation", "serializable", Text}},
		{"TimeZone", "Europe/Oslo", Shown{"timezone", "Europe/Oslo", Text}},
		{"client_encoding", "utf-8", Shown{"client_encoding", "UTF8", Text}},
		{"send_typed_strings", "false", Shown{"send_typed_strings", "true", Bool}},
	} {
		t.Run(tt.key, func(t *testing.T) {
			c := mustParse(t, path+";statement_tag=old;ddl_async_wait_timeout=1s;isolation_level=serializable")
			if err := c.Set(tt.key, tt.value); err != nil {
				t.Fatal(err)
			}
			if got, err := c.Show(tt.key); err != nil || got != tt.want {
				t.Errorf("got %v, %v; want %v", got, err, tt.want)
			}
		})
	}
}

func TestSetRefuses(t *testing.T) {
	for key, want := range map[string]string{
		"credentials":      "fixed at startup",
		"endpoint":         "fixed at startup",
		"commit_timestamp": "read-only",
		"server_version":   "read-only",
		"rpc_priority":     "want one of",
		"statementtaag":    "did you mean statement_tag",
	} {
		s := Settings{Priority: 1}
		err := s.Set(key, "x")
		wantError(t, err, want)
		if s != (Settings{Priority: 1}) || errors.Is(err, ErrUnknownKey) != (Canonical(key) == "") {
			t.Errorf("%s: left %+v with error %v", key, s, err)
		}
	}
}

func TestResetRestoresOneSetting(t *testing.T) {
	s := Settings{StatementTag: "now", TransactionTag: "now"}
	if err := s.Reset("statementTag", &Settings{StatementTag: "then", ReadOnly: true}); err != nil {
		t.Fatal(err)
	}
	if s != (Settings{StatementTag: "then", TransactionTag: "now"}) {
		t.Errorf("got %+v", s)
	}
	wantError(t, s.Reset("endpoint", &s), "fixed at startup")
}

func TestShow(t *testing.T) {
	c := at(Config{CredentialsJSON: keyJSON})
	for key, want := range map[string]string{"credentials_json": "secret", "read_timestamp": "result", "zzzzzz": "unknown"} {
		_, err := c.Show(key)
		wantError(t, err, want)
	}
	for key, want := range map[string]string{"server_version": "14.1", "multiplexed_sessions": "true", "retry_aborts_internally": "true"} {
		if got, err := c.Show(key); err != nil || got.Text != want {
			t.Errorf("%s: got %v, %v", key, got, err)
		}
	}
}
