package bench

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/spandrel/spandrel"
)

const (
	accounts       = 20
	openingBalance = 1000
	customers      = 500
)

// The ledger's key is the server's, so a write that is repeated leaves two rows.
var bankSchema = []string{
	"CREATE TABLE accounts (id bigint PRIMARY KEY, balance bigint NOT NULL)",
	"CREATE TABLE ledger (id varchar(36) DEFAULT spanner.generate_uuid() PRIMARY KEY, entry bigint NOT NULL, " +
		"payer bigint NOT NULL, payee bigint NOT NULL, amount bigint NOT NULL)",
	"CREATE TABLE receipts (entry bigint PRIMARY KEY)",
	"CREATE TABLE " + sourceName("mixed", customers) + " (id bigint PRIMARY KEY, name text, score float8, active bool, " +
		"created timestamptz, token bytea, visits bigint, note text)",
}

const (
	selectTotal  = "SELECT CAST(SUM(balance) AS bigint) FROM accounts"
	selectFunds  = "SELECT balance FROM accounts WHERE id = $1"
	setFunds     = "UPDATE accounts SET balance = $1 WHERE id = $2"
	addFunds     = "UPDATE accounts SET balance = balance + $1 WHERE id = $2"
	insertLedger = "INSERT INTO ledger (entry, payer, payee, amount) VALUES ($1, $2, $3, $4)"
)

// An outcome is what a client was told.
type outcome uint8

const (
	done outcome = iota
	failed
	unknown
)

// errWrong marks a bad result, as opposed to an honest failure.
var errWrong = errors.New("wrong result")

func outcomeOf(err error) outcome {
	type stated interface {
		error
		SQLState() string
	}
	if err == nil {
		return done
	} else if e, ok := errors.AsType[stated](err); ok && e.SQLState() == "40003" {
		return unknown
	}
	return failed
}

// A job is one worker of the soak.
type job struct {
	name   string
	do     func(context.Context, *rand.Rand) error
	counts [unknown + 1]int
	last   string // the last error's text
}

func (j *job) repeat(running context.Context, t *testing.T, random *rand.Rand) {
	for running.Err() == nil {
		err := j.do(t.Context(), random)
		if j.counts[outcomeOf(err)]++; err != nil {
			j.last = err.Error()
		}
		if errors.Is(err, errWrong) {
			t.Errorf("%s: %v", j.name, err)
		}
		time.Sleep(time.Duration(random.Int64N(2 * int64(*pauseFlag))))
	}
}

// A bank is the soak's work, and the record of what its writers were told.
type bank struct {
	t       *testing.T
	dbs     []*sql.DB
	gateway string

	mu   sync.Mutex
	told []outcome // by entry
}

func (b *bank) fill() {
	rows := list(customers, func(row int) []any { return list(len(mixed), func(i int) any { return mixed[i].value(row) }) })
	must(b.t, spandrel.Apply(b.t.Context(), b.dbs[0],
		spandrel.Insert("accounts", []string{"id", "balance"}, list(accounts, func(i int) []any { return []any{i, openingBalance} })...),
		spandrel.Insert(sourceName("mixed", customers), list(len(mixed), func(i int) string { return mixed[i].name }), rows...)))
}

func (b *bank) streams() (n float64) {
	for _, db := range b.dbs {
		stats, err := spandrel.Stats(db)
		must(b.t, err)
		n += float64(stats.Streams)
	}
	return n
}

// enter gives a write its entry number, and records how it ended.
func (b *bank) enter(write func(entry int) error) error {
	b.mu.Lock()
	entry := len(b.told)
	b.told = append(b.told, unknown)
	b.mu.Unlock()
	err := write(entry)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.told[entry] = outcomeOf(err)
	return err
}

func (b *bank) jobs() []*job {
	through := func(do func(context.Context, *sql.DB, *rand.Rand) error) func(context.Context, *rand.Rand) error {
		return func(ctx context.Context, random *rand.Rand) error {
			return do(ctx, b.dbs[random.IntN(len(b.dbs))], random)
		}
	}
	return []*job{
		{name: "reads of the total", do: through(readTotal)},
		{name: "scans, some abandoned", do: through(scanCustomers)},
		{name: "transfers in a sql.Tx", do: through(b.transferInTx)},
		{name: "transfers in RunTransaction", do: through(b.transferInFunction)},
		{name: "autocommit INSERTs", do: through(b.note)},
		{name: "mutations", do: through(b.receipt)},
		{name: "pgwire visits", do: b.visit},
	}
}

func checkTotal(row interface{ Scan(...any) error }) error {
	var total int64
	err := row.Scan(&total)
	if err == nil && total != accounts*openingBalance {
		return fmt.Errorf("%w: the accounts hold %d", errWrong, total)
	}
	return err
}

func readTotal(ctx context.Context, db *sql.DB, _ *rand.Rand) error {
	return checkTotal(db.QueryRowContext(ctx, selectTotal))
}

func scanCustomers(ctx context.Context, db *sql.DB, random *rand.Rand) error {
	rows, err := db.QueryContext(ctx, newReader("mixed", customers).SQL+" ORDER BY id")
	if err != nil {
		return err
	}
	defer rows.Close()
	r, limit := newReader("mixed", customers), customers+1
	if random.IntN(4) == 0 {
		r, limit = newReader("mixed", 10), 10
	}
	r.begin(true)
	if err := r.drain(rows, limit); err != nil {
		return err
	}
	if err := r.end(nil); err != nil {
		return fmt.Errorf("%w: %w", errWrong, err)
	}
	return nil
}

type payment struct{ payer, payee, amount int }

func newPayment(random *rand.Rand) payment {
	return payment{random.IntN(accounts), random.IntN(accounts), 1 + random.IntN(100)}
}

// pay writes a balance that it has read, so a replay that is not checked loses money.
func (p payment) pay(entry int, read func(funds *int) error, exec func(query string, args ...any) error) error {
	var funds int
	err := read(&funds)
	if err == nil {
		err = exec(setFunds, funds-p.amount, p.payer)
	}
	if err == nil {
		err = exec(addFunds, p.amount, p.payee)
	}
	if err == nil {
		err = exec(insertLedger, entry, p.payer, p.payee, p.amount)
	}
	return err
}

func (p payment) payIn(ctx context.Context, tx *sql.Tx, entry int) error {
	return p.pay(entry,
		func(funds *int) error { return tx.QueryRowContext(ctx, selectFunds, p.payer).Scan(funds) },
		func(query string, args ...any) error { return changed(1)(tx.ExecContext(ctx, query, args...)) })
}

func (b *bank) transferInTx(ctx context.Context, db *sql.DB, random *rand.Rand) error {
	return b.enter(func(entry int) error {
		return inTransaction(ctx, &handle{DB: db}, func(tx *sql.Tx) error { return newPayment(random).payIn(ctx, tx, entry) })
	})
}

func (b *bank) transferInFunction(ctx context.Context, db *sql.DB, random *rand.Rand) error {
	p := newPayment(random)
	return b.enter(func(entry int) error {
		return spandrel.RunTransaction(ctx, db, nil, func(ctx context.Context, tx *sql.Tx) error { return p.payIn(ctx, tx, entry) })
	})
}

func (b *bank) note(ctx context.Context, db *sql.DB, _ *rand.Rand) error {
	return b.enter(func(entry int) error { return changed(1)(db.ExecContext(ctx, insertLedger, entry, 0, 0, 0)) })
}

// receipt would fail if it were applied twice, and the audit would then find a
// row whose write had failed.
func (b *bank) receipt(ctx context.Context, db *sql.DB, _ *rand.Rand) error {
	return b.enter(func(entry int) error {
		return spandrel.Apply(ctx, db, spandrel.Insert("receipts", []string{"entry"}, []any{entry}))
	})
}

var errLeft = errors.New("the client left")

// visit connects, reads, pays and leaves. One client in five drops its
// connection where it would have committed.
func (b *bank) visit(ctx context.Context, random *rand.Rand) error {
	conn, err := connect(ctx, b.gateway)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if err := checkTotal(conn.QueryRow(ctx, selectTotal)); err != nil {
		return err
	}
	p := newPayment(random)
	err = b.enter(func(entry int) error {
		return pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
			err := p.pay(entry,
				func(funds *int) error { return tx.QueryRow(ctx, selectFunds, p.payer).Scan(funds) },
				func(query string, args ...any) error {
					_, err := tx.Exec(ctx, query, args...)
					return err
				})
			if err == nil && random.IntN(5) == 0 {
				return errors.Join(errLeft, conn.PgConn().Conn().Close())
			}
			return err
		})
	})
	if errors.Is(err, errLeft) {
		return nil
	}
	return err
}

// audit compares the database with what the writers were told.
func (b *bank) audit() {
	each := func(query string, take func(), dest ...any) {
		rows, err := b.dbs[0].QueryContext(b.t.Context(), query)
		must(b.t, err)
		defer rows.Close()
		for rows.Next() {
			must(b.t, rows.Scan(dest...))
			take()
		}
		must(b.t, rows.Err())
	}
	stored, change := make([]int, len(b.told)), make([]int, accounts)
	var entry, account, balance, lost, twice, denied int
	var p payment
	each("SELECT entry, payer, payee, amount FROM ledger UNION ALL SELECT entry, 0, 0, 0 FROM receipts", func() {
		stored[entry]++
		change[p.payer] -= p.amount
		change[p.payee] += p.amount
	}, &entry, &p.payer, &p.payee, &p.amount)
	each("SELECT id, balance FROM accounts", func() {
		if want := openingBalance + change[account]; balance != want {
			b.t.Errorf("account %d holds %d, and the ledger says %d", account, balance, want)
		}
	}, &account, &balance)
	for entry, n := range stored {
		switch {
		case n > 1:
			twice++
		case n == 0 && b.told[entry] == done:
			lost++
		case n == 1 && b.told[entry] == failed:
			denied++
		}
	}
	out := &table{heading: []string{"writes", "lost", "stored twice", "stored after an error"}}
	if out.row(commas(len(stored)), commas(lost), commas(twice), commas(denied)); lost+twice+denied > 0 {
		b.t.Error("the database does not hold what the writers were told")
	}
}
