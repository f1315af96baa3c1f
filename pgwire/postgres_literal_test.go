//go:build unix

package pgwire_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestDateLiteralsMeanWhatTheyDoInPostgreSQL(t *testing.T) {
	t.Parallel()
	ours, theirs := onEmulator(t).logIn(t), startPostgres(t).logIn(t)
	same := func(messages ...message) {
		t.Helper()
		want := theirs.ask(messages...)
		if strings.Contains(want, "ERROR") {
			t.Fatalf("PostgreSQL refuses %v: %s", messages[0], want)
		}
		equal(t, fmt.Sprintf("%.200v", messages[0]), ours.ask(messages...), want)
	}
	var many []string
	for i := range 1000 {
		many = append(many, fmt.Sprintf("(%d, '2024-03-01 10:%02d')", 100+i, i%60))
	}
	same(query(eventsTable))
	same(query(`create table stamped (id bigint primary key, date timestamp with time zone not null default '2024-01-01',
		day date default '2024-01-01', note varchar(20) default '2024-01-01', check (date >= timestamptz '2024-01-01'))`))
	same(query(`insert into stamped (id) values (1) returning date, day, note::text`))
	same(query(`insert into events (id, at) values ` + strings.Join(many, ", ")))
	same(query(`select count(*) from events where at < '2024-03-01 10:30+00'`))
	for _, zone := range []string{"UTC", "Asia/Kolkata"} {
		for _, sql := range []string{
			`set timezone = '` + zone + `'`,
			`set datestyle = 'iso, dmy'`,
			`delete from events where true`,
			`insert into events (id, at, day, note, times, doc) values
				(1, '2024-01-01', '2024-01-01', '2024-01-01', '{"2024-01-01 10:00", 2024-07-01, NULL}', '{"a": "2024-01-01"}'),
				(2, '01/02/2024 10:00', '01/02/2024', '01/02/2024', array['2024-01-01']::timestamptz[], null),
				(3, 'Jan 5, 2024 1:30 pm', '20240105', 'Jan 5, 2024', null, null),
				(4, E'2024-07-01T23:59:59.25', null, $$2024-07-01$$, null, null)`,
			`select * from events order by id`,
			`select id from events where at between '2024-01-01' and '2024-01-01 01:00' or at in ('2024-02-01 10:00') order by id`,
			`select id from events where at = any(array['2024-01-01']::timestamptz[]) and note = '2024-01-01'`,
			`select '2024-01-01' as a, timestamptz '2024-01-01' as b, cast('2024-01-01 10:00' as timestamp with time zone) as c, '20240101'::timestamptz as d`,
			`select coalesce(at, '2024-01-01') as a from events group by coalesce(at, '2024-01-01') order by 1`,
			`begin; update events set at = '2024-05-05 05:05' where id = 4; declare c cursor for select at from events where at >= '2024-05-05 05:05'; fetch all c; commit`,
			`prepare p (bigint) as select at from events where id = $1 and at = '2024-01-01'; execute p (1); deallocate p`,
			`select date_trunc('day', at) as a, date_trunc('month', coalesce(at, '2024-01-01')) as b, date_trunc('day', at, 'Asia/Tokyo') as c from events order by id`,
		} {
			same(query(sql))
		}
		same(pipeline(extended(`select id from events where id = $1 and at = '2024-01-01'`, "1"))...)
	}
}
