package fake

import (
	"fmt"
	"strings"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/spandrel/spandrel/dsn"
)

type result struct {
	set *spannerpb.ResultSet
	err error
}

// Result sets what a statement with exactly this text returns, alone or in a
// batch. A Read looks up its table's name. The text "" stands for any other.
func (s *Server) Result(sql string, set *spannerpb.ResultSet) { s.register(sql, result{set: set}) }

// Reject makes a statement with exactly this text fail, alone or in a batch.
func (s *Server) Reject(sql string, err error) { s.register(sql, result{err: err}) }

func (s *Server) register(sql string, r result) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.results[sql] = r
}

// Count returns the result of DML that changed n rows.
func Count(n int64) *spannerpb.ResultSet {
	set := Rows(nil)
	set.Stats = &spannerpb.ResultSetStats{RowCount: &spannerpb.ResultSetStats_RowCountExact{RowCountExact: n}}
	return set
}

// Rows returns a query's result. A column is written "name TYPE", where TYPE is
// a type code such as INT64, or ARRAY<INT64>. A cell is an int, an int64, an
// []any of cells, or what structpb.NewValue takes. Anything else panics.
func Rows(columns []string, rows ...[]any) *spannerpb.ResultSet {
	row := &spannerpb.StructType{}
	for _, column := range columns {
		name, typeName, _ := strings.Cut(column, " ")
		row.Fields = append(row.Fields, &spannerpb.StructType_Field{Name: name, Type: parseType(typeName)})
	}
	set := &spannerpb.ResultSet{Metadata: &spannerpb.ResultSetMetadata{RowType: row}}
	for _, cells := range rows {
		set.Rows = append(set.Rows, encode(cells).GetListValue())
	}
	return set
}

func parseType(name string) *spannerpb.Type {
	if element, ok := strings.CutPrefix(name, "ARRAY<"); ok {
		return &spannerpb.Type{Code: spannerpb.TypeCode_ARRAY, ArrayElementType: parseType(strings.TrimSuffix(element, ">"))}
	}
	code, ok := spannerpb.TypeCode_value[name]
	if !ok {
		panic(fmt.Sprintf("fake: %q is not a Spanner type", name))
	}
	return &spannerpb.Type{Code: spannerpb.TypeCode(code)}
}

func encode(cell any) *structpb.Value {
	switch cell := cell.(type) {
	case int, int64:
		return structpb.NewStringValue(fmt.Sprint(cell))
	case []any:
		list := &structpb.ListValue{}
		for _, element := range cell {
			list.Values = append(list.Values, encode(element))
		}
		return structpb.NewListValue(list)
	}
	v, err := structpb.NewValue(cell)
	if err != nil {
		panic("fake: " + err.Error())
	}
	return v
}

// lookUp returns a statement's result, whose metadata and fields the caller
// may change. The caller holds s.mu.
func (s *Server) lookUp(sql string) (*spannerpb.ResultSet, error) {
	r, ok := s.results[sql]
	if !ok {
		if set := s.builtIn(strings.ToLower(strings.TrimSpace(sql))); set != nil {
			return set, nil
		}
		if r, ok = s.results[""]; !ok {
			return nil, status.Errorf(codes.InvalidArgument, "fake: no result is registered for %q", sql)
		}
	}
	if r.err != nil {
		return nil, r.err
	}
	set := &spannerpb.ResultSet{Metadata: &spannerpb.ResultSetMetadata{}, Rows: r.set.GetRows(), Stats: r.set.GetStats()}
	proto.Merge(set.Metadata, r.set.GetMetadata())
	return set, nil
}

func (s *Server) builtIn(sql string) *spannerpb.ResultSet {
	if sql == "select 1" {
		return Rows([]string{" INT64"}, []any{1})
	}
	selected, _, ok := strings.Cut(sql, "information_schema.database_options")
	if !ok {
		return nil
	}
	dialect := "GOOGLE_STANDARD_SQL"
	if s.dialect == dsn.PostgreSQL {
		dialect = "POSTGRESQL"
	}
	if !strings.Contains(selected, "option_name") {
		return Rows([]string{"option_value STRING"}, []any{dialect})
	}
	return Rows([]string{"option_name STRING", "option_value STRING"}, []any{"database_dialect", dialect})
}
