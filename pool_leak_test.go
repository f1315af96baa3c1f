package spandrel_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/fake"
)

func TestPoolLogsALeakWithTheStackThatOpenedIt(t *testing.T) {
	for name, c := range map[string]struct {
		leak   func(*poolBed)
		opener string
	}{
		"a transaction":              {func(b *poolBed) { b.write(poolForgetTx(b)) }, "poolForgetTx"},
		"one that ran no statement":  {func(b *poolBed) { poolForgetTx(b) }, "poolForgetTx"},
		"Rows still arriving":        {func(b *poolBed) { poolForgetRows(b, poolEndless) }, "poolForgetRows"},
		"Rows that have all arrived": {func(b *poolBed) { poolForgetRows(b, "SELECT 1") }, "poolForgetRows"},
	} {
		t.Run(name, func(t *testing.T) {
			poolEachKind(t, "inactive_transaction_timeout=1m", func(t *testing.T, b *poolBed) {
				c.leak(b)
				time.Sleep(2 * time.Minute)
				equal(t, "LeaksDetected", b.stats().LeaksDetected, 1)
				mentions(t, fmt.Sprint(b.logged.Find("leaked")), "opened_at=pool_test.go:", c.opener, "TestPoolLogsALeak")
			})
		})
	}
}

func TestPoolClosesLeaksAndTellsTheirOwners(t *testing.T) {
	poolEachKind(t, "inactive_transactions=close&inactive_transaction_timeout=1m", func(t *testing.T, b *poolBed) {
		tx, rows := b.write(poolForgetTx(b)), poolForgetRows(b, poolEndless)
		time.Sleep(2 * time.Minute)
		stats := b.stats()
		equal(t, "LeaksClosed", stats.LeaksClosed, 2)
		equal(t, "streams and sessions in use", stats.Streams+stats.Regular.InUse+stats.Multiplexed.InUse, 0)
		equal(t, "rollbacks", len(b.server.Calls("Rollback")), 1)

		_, err := tx.ExecContext(t.Context(), poolUpdate)
		fails(t, err, errmap.ErrInactive, "pool_test.go:", "inactive_transaction_timeout")
		fails(t, tx.Commit(), errmap.ErrInactive)
		equal(t, "commits", len(b.server.Calls("Commit")), 0)
		equal(t, "Next", rows.Next(), false)
		fails(t, rows.Err(), errmap.ErrInactive)
		check(t, b.selectOne())
	})
}

func TestPoolLeavesSlowAndFinishedWorkAlone(t *testing.T) {
	poolEachKind(t, "inactive_transactions=close&inactive_transaction_timeout=1m", func(t *testing.T, b *poolBed) {
		b.server.Result("SELECT n FROM t", fake.Rows([]string{"n INT64"}, []any{1}, []any{2}, []any{3}, []any{4}))
		rows := poolForgetRows(b, "SELECT n FROM t")
		for rows.Next() {
			time.Sleep(50 * time.Second)
		}
		check(t, rows.Err())

		b.server.Handle("", fake.Steps(fake.Sleep(5*time.Second), fake.Default))
		b.server.Next("Commit", fake.Steps(fake.Sleep(5*time.Minute), fake.Default))
		tx := poolForgetTx(b)
		for range 5 {
			time.Sleep(50 * time.Second)
			b.write(tx)
		}
		check(t, tx.Commit())

		check(t, poolForgetTx(b).Commit())
		check(t, poolForgetTx(b).Rollback())
		check(t, poolForgetRows(b, poolEndless).Close())
		fails(t, b.QueryRowContext(t.Context(), "SELECT unknown").Err(), errmap.ErrInvalid)
		time.Sleep(5 * time.Minute)
		equal(t, "LeaksDetected", b.stats().LeaksDetected, 0)
	})
}

func TestPoolNamesTheHoldersOf400AbandonedRows(t *testing.T) {
	poolEachKind(t, "", func(t *testing.T, b *poolBed) {
		first := poolForgetRows(b, poolEndless)
		for range 399 {
			poolForgetRows(b, poolEndless)
		}
		start := time.Now()
		fails(t, b.selectOne(), errmap.ErrPoolExhausted, "400 of 400", "probably leaked", "pool_test.go:")
		equal(t, "wait", time.Since(start), 30*time.Second)
		mentions(t, fmt.Sprint(b.logged.Find("nearly all")), "pool_test.go:")

		check(t, first.Close())
		synctest.Wait()
		check(t, b.selectOne())
	})
}
