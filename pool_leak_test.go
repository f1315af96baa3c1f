package spandrel_test

import (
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
				poolEqual(t, "LeaksDetected", b.stats().LeaksDetected, 1)
				poolMentions(t, b.logged.Find("leaked"), "opened_at=pool_test.go:", c.opener, "TestPoolLogsALeak")
			})
		})
	}
}

func TestPoolClosesLeaksAndTellsTheirOwners(t *testing.T) {
	poolEachKind(t, "inactive_transactions=close&inactive_transaction_timeout=1m", func(t *testing.T, b *poolBed) {
		tx, rows := b.write(poolForgetTx(b)), poolForgetRows(b, poolEndless)
		time.Sleep(2 * time.Minute)
		stats := b.stats()
		poolEqual(t, "LeaksClosed", stats.LeaksClosed, 2)
		poolEqual(t, "streams and sessions in use", stats.Streams+stats.Regular.InUse+stats.Multiplexed.InUse, 0)
		poolEqual(t, "rollbacks", len(b.server.Calls("Rollback")), 1)

		_, err := tx.ExecContext(t.Context(), poolUpdate)
		poolFails(t, err, errmap.ErrInactive, "pool_test.go:", "inactive_transaction_timeout")
		poolFails(t, tx.Commit(), errmap.ErrInactive)
		poolEqual(t, "commits", len(b.server.Calls("Commit")), 0)
		poolEqual(t, "Next", rows.Next(), false)
		poolFails(t, rows.Err(), errmap.ErrInactive)
		poolCheck(t, b.selectOne())
	})
}

func TestPoolLeavesSlowAndFinishedWorkAlone(t *testing.T) {
	poolEachKind(t, "inactive_transactions=close&inactive_transaction_timeout=1m", func(t *testing.T, b *poolBed) {
		b.server.Result("SELECT n FROM t", fake.Rows([]string{"n INT64"}, []any{1}, []any{2}, []any{3}, []any{4}))
		rows := poolForgetRows(b, "SELECT n FROM t")
		for rows.Next() {
			time.Sleep(50 * time.Second)
		}
		poolCheck(t, rows.Err())

		b.server.Handle("", fake.Steps(fake.Sleep(5*time.Second), fake.Default))
		b.server.Next("Commit", fake.Steps(fake.Sleep(5*time.Minute), fake.Default))
		tx := poolForgetTx(b)
		for range 5 {
			time.Sleep(50 * time.Second)
			b.write(tx)
		}
		poolCheck(t, tx.Commit())

		poolCheck(t, poolForgetTx(b).Commit())
		poolCheck(t, poolForgetTx(b).Rollback())
		poolCheck(t, poolForgetRows(b, poolEndless).Close())
		poolFails(t, b.QueryRowContext(t.Context(), "SELECT unknown").Err(), errmap.ErrInvalid)
		time.Sleep(5 * time.Minute)
		poolEqual(t, "LeaksDetected", b.stats().LeaksDetected, 0)
	})
}

func TestPoolNamesTheHoldersOf400AbandonedRows(t *testing.T) {
	poolEachKind(t, "", func(t *testing.T, b *poolBed) {
		first := poolForgetRows(b, poolEndless)
		for range 399 {
			poolForgetRows(b, poolEndless)
		}
		start := time.Now()
		poolFails(t, b.selectOne(), errmap.ErrPoolExhausted, "400 of 400", "probably leaked", "pool_test.go:")
		poolEqual(t, "wait", time.Since(start), 30*time.Second)
		poolMentions(t, b.logged.Find("nearly all"), "pool_test.go:")

		poolCheck(t, first.Close())
		synctest.Wait()
		poolCheck(t, b.selectOne())
	})
}
