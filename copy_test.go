package spandrel_test

import (
	"errors"
	"fmt"
	"iter"
	"strings"
	"sync"
	"testing"
	"time"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/grpc/codes"

	"github.com/spandrel/spandrel"
	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/fake"
)

// Each row has 100 values, so a commit holds 200 rows.
var wideColumns = strings.Split(strings.Repeat("c,", 99)+"c", ",")

// numberedRows yields n rows that start with their number, and then end, unless that is nil.
func numberedRows(n int, end error) iter.Seq2[[]any, error] {
	return func(yield func([]any, error) bool) {
		row := make([]any, len(wideColumns))
		for i := range n {
			if row[0] = i; !yield(row, nil) {
				return
			}
		}
		if end != nil {
			yield(nil, end)
		}
	}
}

// A sink stores the rows of each commit that its judge lets pass.
type sink struct {
	mu   sync.Mutex
	rows map[string]int
}

func newSink(s *stage, judge func(first string, rows int) error) *sink {
	k := &sink{rows: map[string]int{}}
	s.Result("", fake.Rows(strings.Split(strings.Repeat("c INT64,", 99)+"c INT64", ",")))
	s.Handle("Commit", func(c *fake.Call) error {
		var numbers []string
		for _, m := range c.Request.(*spannerpb.CommitRequest).GetMutations() {
			for _, row := range m.GetInsert().GetValues() {
				numbers = append(numbers, row.GetValues()[0].GetStringValue())
			}
		}
		time.Sleep(time.Second)
		if err := judge(numbers[0], len(numbers)); err != nil {
			return err
		}
		k.mu.Lock()
		defer k.mu.Unlock()
		for _, n := range numbers {
			k.rows[n]++
		}
		return fake.Default(c)
	})
	return k
}

func TestCopyFromCommitsInParallelAndShrinksToWhatSpannerTakes(t *testing.T) {
	for limit, took := range map[int]time.Duration{200: 2 * time.Second, 60: 0} {
		onStage(t, "", func(t *testing.T, s *stage) {
			stored := newSink(s, func(_ string, rows int) error {
				if rows > limit {
					return fake.Error(codes.InvalidArgument, "The transaction contains too many mutations.")
				}
				return nil
			})
			var progress int64
			start := time.Now()
			n := must(spandrel.CopyFrom(t.Context(), s.db, "t", wideColumns, numberedRows(1550, nil),
				&spandrel.CopyOptions{Progress: func(stored int64) { progress = stored }}))
			equal(t, "count, progress and stored rows", fmt.Sprint(n, progress, len(stored.rows)), "1550 1550 1550")
			if took > 0 {
				equal(t, "time for eight commits", time.Since(start), took)
			}
		})
	}
}

func TestCopyFromAccountsForEveryRowWhenItFails(t *testing.T) {
	errSource := errors.New("the file is damaged")
	for _, test := range []struct {
		name       string
		source     iter.Seq2[[]any, error]
		at400, err error
		unknown    int
	}{
		{name: "a refused commit", source: numberedRows(5000, nil), at400: fake.Error(codes.AlreadyExists, "Row [1] already exists"), err: errmap.ErrDuplicateKey},
		{name: "an unknown outcome", source: numberedRows(5000, nil), at400: fake.Error(codes.Internal, "oops"), err: errmap.ErrOutcomeUnknown, unknown: 200},
		{name: "a failed source", source: numberedRows(450, errSource), err: errSource},
	} {
		t.Run(test.name, func(t *testing.T) {
			onStage(t, "", func(t *testing.T, s *stage) {
				stored := newSink(s, func(first string, _ int) error {
					if first == "400" {
						return test.at400
					}
					return nil
				})
				n, err := spandrel.CopyFrom(t.Context(), s.db, "t", wideColumns, test.source, nil)
				fails(t, err, test.err)
				account, _ := errors.AsType[*errmap.CopyError](err)
				want, unknown := make([]int, account.Read), 0
				for i := range want {
					want[i] = 1
				}
				for _, r := range account.NotStored {
					clear(want[r.Start:r.End])
				}
				for _, r := range account.Unknown {
					clear(want[r.Start:r.End])
					unknown += int(r.End - r.Start)
				}
				for i := range want {
					equal(t, fmt.Sprint("copies of row ", i), stored.rows[fmt.Sprint(i)], want[i])
				}
				equal(t, "stored", fmt.Sprint(n, account.Stored), fmt.Sprint(len(stored.rows), len(stored.rows)))
				equal(t, "unknown", unknown, test.unknown)
				if n == 0 || account.Read > 2000 {
					t.Errorf("%d rows were read and %d stored, want a prompt stop after some", account.Read, n)
				}
			})
		})
	}
}

func TestCopyFromInATransactionKeepsAllRowsOrNone(t *testing.T) {
	onStage(t, "", func(t *testing.T, s *stage) {
		stored, tx := newSink(s, func(string, int) error { return nil }), begin(t, s.db)
		_, err := spandrel.CopyFrom(t.Context(), tx, "t", wideColumns, numberedRows(801, nil), nil)
		fails(t, err, errmap.ErrLimit, "80,000")
		equal(t, "rows", must(spandrel.CopyFrom(t.Context(), tx, "t", wideColumns, numberedRows(300, nil), nil)), 300)
		equal(t, "commits", len(s.commits()), 0)
		check(t, tx.Commit())
		equal(t, "stored", len(stored.rows), 300)
	})
}
