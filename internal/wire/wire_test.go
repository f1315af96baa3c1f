package wire

import (
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"
)

func TestMergeJoinsChunks(t *testing.T) {
	text := structpb.NewStringValue
	long := strings.Repeat("x", 200)
	for name, test := range map[string]struct {
		pieces []*structpb.Value
		want   *structpb.Value // nil if malformed
	}{
		"strings":                   {[]*structpb.Value{text("a"), text(""), text(long)}, text("a" + long)},
		"numbers in a list":         {[]*structpb.Value{list(1, 2), list(3)}, list(1, 2, 3)},
		"strings in a list":         {[]*structpb.Value{list("a", "b"), list("c"), list("d", "e")}, list("a", "bcd", "e")},
		"an empty side":             {[]*structpb.Value{list(), list("a"), list()}, list("a")},
		"a word before a number":    {[]*structpb.Value{list("NaN"), list(1)}, list("NaN", 1)},
		"nested lists":              {[]*structpb.Value{list("a", []any{"b", "c"}), list([]any{"d"}, "e")}, list("a", []any{"b", "cd"}, "e")},
		"a string and a list":       {pieces: []*structpb.Value{text("a"), list("b")}},
		"numbers, which never part": {pieces: []*structpb.Value{structpb.NewNumberValue(1), structpb.NewNumberValue(2)}},
	} {
		t.Run(name, func(t *testing.T) {
			cells := make([]Cell, len(test.pieces))
			for i, piece := range test.pieces {
				if err := cells[i].Parse(encode(piece)); err != nil {
					t.Fatal(err)
				}
			}
			merged, err := Merge(nil, ValueField, cells)
			if (err != nil) != (test.want == nil) {
				t.Fatalf("the error is %v", err)
			}
			if err == nil {
				sameMessage(t, "the value", merged, &spannerpb.PartialResultSet{Values: []*structpb.Value{test.want}})
			}
		})
	}
}

func TestRequestsDecodeAsTheGeneratedTypes(t *testing.T) {
	long := strings.Repeat("x", 300)
	statement := Statement{SQL: "q", Params: NewParams(1)}
	statement.Params.Declare("p", encode(&spannerpb.Type{Code: spannerpb.TypeCode_STRING}))
	if err := statement.Params.Add("p", func(b []byte) ([]byte, error) { return AppendString(b, long), nil }); err != nil {
		t.Fatal(err)
	}
	options := RequestOptions{Priority: spannerpb.RequestOptions_PRIORITY_LOW, RequestTag: "r", TransactionTag: "t"}
	readWrite := encode(&spannerpb.TransactionOptions{Mode: &spannerpb.TransactionOptions_ReadWrite_{}})
	deletion := NewDelete("t", nil, true)

	statementText := `sql: "q" params {fields {key: "p" value {string_value: "` + long + `"}}} param_types {key: "p" value {code: STRING}} `
	const optionsText = `session: "s" request_options {priority: PRIORITY_LOW request_tag: "r" transaction_tag: "t"} `
	const deletionText = `{delete {table: "t" key_set {all: true}}}`
	for _, test := range []struct {
		request interface{ Append([]byte) []byte }
		want    proto.Message
		text    string
	}{
		{
			&Execute{Session: "s", Selector: Selector{Begin: readWrite}, Statement: statement, ResumeToken: []byte("a"), PartitionToken: []byte("b"),
				Mode: spannerpb.ExecuteSqlRequest_PLAN, Seqno: 300, Options: options, Last: true},
			&spannerpb.ExecuteSqlRequest{},
			statementText + `transaction {begin {read_write {}}} resume_token: "a" partition_token: "b" query_mode: PLAN seqno: 300 last_statement: true`,
		},
		{
			&Batch{Session: "s", Selector: Selector{ID: []byte("i")}, Statements: []*Statement{&statement, {SQL: "z"}}, Seqno: 2, Options: options, Last: true},
			&spannerpb.ExecuteBatchDmlRequest{},
			`transaction {id: "i"} statements {` + statementText + `} statements {sql: "z"} seqno: 2 last_statements: true`,
		},
		{
			&Begin{Session: "s", Transaction: readWrite, Options: options, MutationKey: deletion.Encoded},
			&spannerpb.BeginTransactionRequest{},
			`options {read_write {}} mutation_key ` + deletionText,
		},
		{
			&Commit{Session: "s", ID: []byte("i"), Mutations: []Mutation{deletion}, Stats: true, Options: options, MaxDelay: time.Millisecond,
				Token: encode(&spannerpb.MultiplexedSessionPrecommitToken{SeqNum: 2})},
			&spannerpb.CommitRequest{},
			`transaction_id: "i" return_commit_stats: true max_commit_delay {nanos: 1000000} precommit_token {seq_num: 2} mutations ` + deletionText,
		},
	} {
		if err := prototext.Unmarshal([]byte(optionsText+test.text), test.want); err != nil {
			t.Fatal(err)
		}
		sameMessage(t, "the request", test.request.Append(nil), test.want)
	}
}
