package spandrel_test

import (
	"context"
	"database/sql"
	"encoding/json/v2"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"go.uber.org/goleak"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/fake"
)

// message builds a PartialResultSet from the JSON of its values. Each flag is
// "chunked", "last", a column list for the metadata, or a resume token "@x".
func message(values string, flags ...string) *spannerpb.PartialResultSet {
	var cells []any
	if err := json.Unmarshal([]byte("["+values+"]"), &cells); err != nil {
		panic(err)
	}
	m := &spannerpb.PartialResultSet{Values: must(structpb.NewList(cells)).GetValues()}
	for _, flag := range flags {
		switch {
		case flag == "chunked":
			m.ChunkedValue = true
		case flag == "last":
			m.Last = true
		case flag[0] == '@':
			m.ResumeToken = []byte(flag[1:])
		default:
			m.Metadata = fake.Rows(strings.Split(flag, ", ")).GetMetadata()
		}
	}
	return m
}

func thenBreak(messages ...proto.Message) fake.Handler {
	return fake.Steps(fake.Reply(messages...), unavailable)
}

// table returns all the rows of a query as text.
func table(ctx context.Context, db querier, query string) (string, error) {
	rows, err := db.QueryContext(ctx, query)
	if err != nil {
		return "", err
	}
	defer rows.Close()
	var text []string
	for rows.Next() {
		cells := make([]any, len(must(rows.Columns())))
		dest := make([]any, len(cells))
		for i := range dest {
			dest[i] = &cells[i]
		}
		if err := rows.Scan(dest...); err != nil {
			return "", err
		}
		text = append(text, fmt.Sprint(cells))
	}
	return strings.Join(text, ""), rows.Err()
}

func TestRowsAreAssembledHoweverTheStreamIsCut(t *testing.T) {
	const one, two, list = "s STRING", "s STRING, s STRING", "a ARRAY<STRING>"
	tests := []struct {
		name    string
		streams []fake.Handler
		want    string
		tokens  string // those that the requests carry
	}{
		{name: "a row across messages", want: "[a b][c d]",
			streams: []fake.Handler{fake.Reply(message(`"a"`, two), message(`"b","c"`), message(``), message(`"d"`))}},
		{name: "a value across three", want: "[abc][d]",
			streams: []fake.Handler{fake.Reply(message(`"a"`, one, "chunked"), message(`"b"`, "chunked"), message(`"c","d"`))}},
		{name: "lists merge at their ends", want: "[[a bc d]]",
			streams: []fake.Handler{fake.Reply(message(`["a","b"]`, list, "chunked"), message(`[]`, "chunked"), message(`["c","d"]`))}},
		{name: "a NULL ends an element", want: "[[<nil> c]]",
			streams: []fake.Handler{fake.Reply(message(`[null]`, list, "chunked"), message(`["c"]`))}},
		{name: "what follows the last token is dropped", want: "[a][c]", tokens: "1",
			streams: []fake.Handler{thenBreak(message(`"a"`, one, "@1"), message(`"b"`)), fake.Reply(message(`"c"`))}},
		{name: "a token inside a value", want: "[a bc]", tokens: "1",
			streams: []fake.Handler{thenBreak(message(`"a","b"`, two, "chunked", "@1")), fake.Reply(message(`"c"`, two))}},
		{name: "no token", want: "[x]",
			streams: []fake.Handler{thenBreak(message(`"a"`, one)), fake.Reply(message(`"x"`, one))}},
		{name: "last ends the result, whatever follows", want: "[a]",
			streams: []fake.Handler{fake.Steps(fake.Reply(message(`"a"`, one, "last")), fake.Wait(nil))}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			onStage(t, "", func(t *testing.T, s *stage) {
				s.Next("ExecuteStreamingSql", test.streams...)
				equal(t, "rows", must(table(t.Context(), s.db, counter)), test.want)
				tokens := ""
				for _, request := range s.statements() {
					tokens += string(request.GetResumeToken())
				}
				equal(t, "tokens", tokens, test.tokens)
			})
		})
	}
}

func TestAMalformedStreamIsAnError(t *testing.T) {
	for name, messages := range map[string][]proto.Message{
		"nothing":                  nil,
		"garbage":                  {fake.Raw([]byte{0x12, 0x7f, 0})},
		"garbage after a row":      {message(`"a"`, "s STRING", "@1"), fake.Raw([]byte{0xff})},
		"no metadata":              {message(`"a"`)},
		"half a row":               {message(`"a","b","c"`, "s STRING, t STRING")},
		"half a value":             {message(`"a"`, "s STRING", "chunked", "last")},
		"a chunked number":         {message(`1`, "f FLOAT64", "chunked"), message(`2`)},
		"a value of another kind":  {message(`true`, "s STRING")},
		"a number that is not one": {message(`"12x"`, "n INT64")},
		"values without columns":   {&spannerpb.PartialResultSet{Metadata: &spannerpb.ResultSetMetadata{}, Values: message(`"a"`).Values}},
	} {
		t.Run(name, func(t *testing.T) {
			onStage(t, "", func(t *testing.T, s *stage) {
				s.Next("ExecuteStreamingSql", fake.Reply(messages...))
				if got, err := table(t.Context(), s.db, counter); err == nil {
					t.Errorf("the rows are %q, want an error", got)
				}
			})
		})
	}
}

func TestProgressResetsTheBackoffOfAStream(t *testing.T) {
	const breaks = 40
	onStage(t, "&retry_timeout=1s", func(t *testing.T, s *stage) {
		for i := range breaks {
			s.Next("ExecuteStreamingSql", thenBreak(message(`"1"`, "n INT64", fmt.Sprint("@", i))))
		}
		start := time.Now()
		equal(t, "rows", len(must(column[int](t.Context(), s.db, counter))), breaks+1)
		if took := time.Since(start); took > breaks*20*time.Millisecond {
			t.Errorf("it took %v, want no more than the first backoff for each break", took)
		}
	})
}

func TestAResumeInATransactionNamesItInsteadOfBeginningAnother(t *testing.T) {
	onStage(t, "", func(t *testing.T, s *stage) {
		first := message(`"1"`, "n INT64", "@1")
		first.Metadata.Transaction = &spannerpb.Transaction{Id: []byte("rw-first")}
		s.Next("ExecuteStreamingSql", thenBreak(first))
		expect(t, begin(t, s.db), counter, 1, 7)
		equal(t, "id", string(s.statements()[1].GetTransaction().GetId()), "rw-first")
	})
}

func TestAChangeStreamIsNotHeldBack(t *testing.T) {
	onStage(t, "", func(t *testing.T, s *stage) {
		release := make(chan struct{})
		s.Next("ExecuteStreamingSql", fake.Steps(fake.Reply(message(`"a"`, "s STRING")), fake.Wait(release), unavailable))
		rows := must(s.db.QueryContext(t.Context(), "SELECT ChangeRecord FROM READ_all(start_timestamp => CURRENT_TIMESTAMP())"))
		defer rows.Close()
		equal(t, "a row before any token", rows.Next(), true)
		// Resuming now would repeat that row.
		close(release)
		equal(t, "another row", rows.Next(), false)
		fails(t, rows.Err(), errmap.ErrUnavailable, "cannot be resumed")
	})
}

func TestPartitionsRunInParallelBehindOneRows(t *testing.T) {
	onStage(t, "&max_partitioned_parallelism=3", func(t *testing.T, s *stage) {
		var partitions spannerpb.PartitionResponse
		for i := range 6 {
			partitions.Partitions = append(partitions.Partitions, &spannerpb.Partition{PartitionToken: []byte{byte(i)}})
		}
		s.Handle("PartitionQuery", fake.Reply(&partitions))
		s.Handle("ExecuteStreamingSql", fake.Steps(fake.Sleep(time.Second), fake.Default))
		start := time.Now()
		expect(t, s.db, "RUN PARTITIONED QUERY "+counter, 7, 7, 7, 7, 7, 7)
		equal(t, "time taken", time.Since(start), 2*time.Second)

		s.Next("ExecuteStreamingSql", fake.Default, fake.Fail(fake.Error(codes.OutOfRange, "division by zero")))
		_, err := column[int](t.Context(), s.db, "RUN PARTITIONED QUERY "+counter)
		fails(t, err, errmap.ErrOutOfRange)
	})
}

func liveHeap() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

func TestAMillionRowsInATransactionTakeConstantMemory(t *testing.T) {
	const messages, each = 1000, 1000
	server := fake.New(t, fake.NoRecording())
	body := must(proto.Marshal(message(strings.Repeat(`"`+strings.Repeat("x", 100)+`",`, each-1) + `""`)))
	server.Result(counter, fake.Rows([]string{"s STRING"}))
	server.Handle("ExecuteStreamingSql", func(c *fake.Call) error {
		head := must(c.Answer()).(*spannerpb.PartialResultSet)
		head.Last = false
		err := c.Send(head)
		for i := 0; i < messages && err == nil && c.SQL() == counter; i++ {
			err = c.Send(fake.Raw(append(must(proto.Marshal(message("", fmt.Sprint("@", i)))), body...)))
		}
		return err
	})
	tx := begin(t, connect(t, server.DSN()))
	before := liveHeap()
	rows := must(tx.QueryContext(t.Context(), counter))
	n, peak := 0, before
	for ; rows.Next(); n++ {
		if n%200_000 == 199_999 {
			peak = max(peak, liveHeap())
		}
	}
	check(t, rows.Err())
	equal(t, "rows", n, messages*each)
	if grown := (peak - before) >> 20; grown > 32 {
		t.Errorf("100 MiB of rows grew the heap by %d MiB", grown)
	}
}

func TestNoGoroutineOutlivesClose(t *testing.T) {
	for _, parameters := range sessionKinds {
		server := fake.New(t)
		server.Result(increment, fake.Count(1))
		before := goleak.IgnoreCurrent()

		db := must(sql.Open("spandrel", server.DSN()+parameters))
		exec(t, db, increment)
		server.Next("ExecuteStreamingSql", fake.Steps(fake.Reply(message(`"1"`, "n INT64", "@1")), fake.Wait(nil)))
		rows, tx := must(db.QueryContext(t.Context(), counter)), must(db.BeginTx(t.Context(), nil))
		exec(t, tx, increment)
		check(t, db.Close())
		check(t, rows.Close())
		check(t, tx.Rollback())
		goleak.VerifyNone(t, before)
	}
}
