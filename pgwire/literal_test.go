package pgwire_test

import (
	"testing"
)

const eventsTable = `create table events (id bigint primary key, at timestamptz, day date, note text, times timestamptz[], doc jsonb)`

func TestLiteralsThatCannotBeReadAreRefused(t *testing.T) {
	t.Parallel()
	c := onEmulator(t, eventsTable).connect(t, "")
	for _, r := range []struct{ sql, state, hint string }{
		{`insert into events (id, at) values (1, '01/02/2024')`, "22007", "SET DateStyle"},
		{`insert into events (id, at) values (1, '1/2/24 10:00')`, "22007", "2024-12-31"},
		{`select timestamptz '240101'`, "22007", "2024-12-31"},
		{`alter table events add constraint recent check (at > '2020-01-01')`, "22007", "'2020-01-01'::timestamptz"},
		{`alter table events alter column at set default '2020-01-01 10:00'`, "22007", "::timestamptz"},
		{`select 1 from absent where at > '2020-01-01'`, "42P01", ""},
	} {
		contains(t, c.refused(r.state, r.sql).Hint, r.hint)
	}
	equal(t, "rows", c.number("select count(*) from events"), 0)
}

func TestOnlyUntypedLiteralsWithoutAnOffsetCostAPlan(t *testing.T) {
	t.Parallel()
	s, proxy := behindProxy(t, eventsTable)
	p := s.logIn(t)
	for condition, want := range map[string]string{
		`at = '2024-01-01 10:00:00Z' or at = '2024-01-01T10:00:00.5+05:30'`:        "sql(single)",
		`at = '2024-01-01'::timestamptz or day = date '2024-01-01'`:                "sql(single)",
		`id = '123456' or note in ('10.1.2.3', '10:00:00', 'May', '1.5', '1.2.3')`: "sql(single)",
		`at = '2024-01-01' or day = '2024-01-02'`:                                  "sql(single) sql(single)",
	} {
		proxy.ResetCalls()
		contains(t, p.ask(query("select id from events where "+condition)), "SELECT 0")
		equal(t, condition, callsOf(proxy), want)
	}
}
