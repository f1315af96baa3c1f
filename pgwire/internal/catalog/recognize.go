package catalog

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/internal/sqltext"
)

// Null is the value of a field that is NULL. No text can hold this byte.
const Null = "\x00"

// A Query is one of psql's queries. Its columns are all text.
type Query struct {
	Names []string

	view    *view
	fields  []func(row []string) string
	filters []func(row []string) bool
	oid     string
}

// Recognize returns the Query that sql is, or nil. Every column and condition
// must be one that it knows, so a query that only resembles psql's goes to Spanner.
func Recognize(sql string) *Query {
	const longest = 8192
	if len(sql) > longest {
		return nil
	}
	var tokens []sqltext.Token
	for t := range sqltext.Tokens(sql, dsn.PostgreSQL) {
		if n := len(tokens); t.Is(".") && n > 0 && tokens[n-1].Is("pg_catalog") {
			tokens = tokens[:n-1]
		} else {
			tokens = append(tokens, t)
		}
	}
	if len(tokens) == 0 || !tokens[0].Is("select") {
		return nil
	}
	targets := splitAt(tokens[1:], "from")[0]
	text := spell(tokens)
	items, rest := splitAt(targets, ","), text[len(spell(tokens[:1+len(targets)])):]
	for _, v := range views {
		match := v.pattern.FindStringSubmatch(rest)
		if v.whole {
			match = v.pattern.FindStringSubmatch(text)
		}
		if match == nil {
			continue
		}
		q := &Query{view: v}
		if i := v.pattern.SubexpIndex("oid"); i > 0 {
			q.oid = match[i]
		}
		if i := v.pattern.SubexpIndex("where"); i > 0 && match[i] != "" && !q.addFilters(match[i]) {
			continue
		}
		if !slices.ContainsFunc(items, func(item []sqltext.Token) bool { return !q.addField(item) }) {
			return q
		}
	}
	return nil
}

// splitAt divides tokens at a keyword or symbol outside parentheses.
func splitAt(tokens []sqltext.Token, separator string) (parts [][]sqltext.Token) {
	depth, start := 0, 0
	for i, t := range tokens {
		switch {
		case t.Is("("):
			depth++
		case t.Is(")"):
			depth--
		case depth == 0 && t.Is(separator):
			parts, start = append(parts, tokens[start:i]), i+1
		}
	}
	return append(parts, tokens[start:])
}

// spell writes tokens in one way: keywords in lower case, and a space only between words and literals.
func spell(tokens []sqltext.Token) string {
	var b strings.Builder
	for i, t := range tokens {
		if i > 0 && t.Kind != sqltext.Symbol && tokens[i-1].Kind != sqltext.Symbol {
			b.WriteByte(' ')
		}
		if t.Kind == sqltext.Word {
			t.Text = strings.ToLower(t.Text)
		}
		b.WriteString(t.Text)
	}
	return b.String()
}

func (q *Query) addField(item []sqltext.Token) bool {
	if len(item) == 0 {
		return false
	}
	name, n := "?column?", len(item)
	if isName(item[n-1]) {
		name = item[n-1].Value()
	}
	if n > 2 && item[n-2].Is("as") {
		item = item[:n-2]
	}
	q.Names = append(q.Names, name)
	text := spell(item)
	field := q.view.field(text)
	fixed, isFixed := map[string]string{"true": "t", "false": "f", "null": Null}[text]
	if len(item) == 1 && item[0].Kind == sqltext.String {
		fixed, isFixed = item[0].Value(), true
	}
	if isFixed {
		field = func([]string) string { return fixed }
	}
	q.fields = append(q.fields, field)
	return field != nil || q.view.rows == nil
}

func (q *Query) addFilters(where string) bool {
	for _, condition := range splitAt(slices.Collect(sqltext.Tokens(where, dsn.PostgreSQL)), "and") {
		filter := q.filter(condition)
		if filter == nil {
			return false
		}
		q.filters = append(q.filters, filter)
	}
	return true
}

// comparison matches a condition whose literals have been emptied.
var comparison = regexp.MustCompile(`^([\w.]+)(=''|<>''|!~''|operator\(~\)''(?: collate default)?| in\(''(?:,'')*\))$`)

func (q *Query) filter(condition []sqltext.Token) func(row []string) bool {
	if field := q.view.field(spell(condition)); field != nil {
		return func(row []string) bool { return field(row) == "t" }
	}
	var literals []string
	for i, t := range condition {
		if t.Kind == sqltext.String {
			literals, condition[i].Text = append(literals, t.Value()), "''"
		}
	}
	match := comparison.FindStringSubmatch(strings.Replace(spell(condition), " operator(", "operator(", 1))
	if match == nil || q.view.field(match[1]) == nil {
		return nil
	}
	field, operator := q.view.field(match[1]), match[2]
	test := func(text string) bool { return slices.Contains(literals, text) }
	if strings.Contains(operator, "~") {
		pattern, err := regexp.Compile(literals[0])
		if err != nil {
			return nil
		}
		test = pattern.MatchString
	}
	negated := operator[0] == '<' || operator[0] == '!'
	return func(row []string) bool { return test(field(row)) != negated }
}

// Rows answers the query.
func (q *Query) Rows(ctx context.Context, source Source, user string) ([][]string, error) {
	if q.view.rows == nil {
		return nil, nil
	}
	r := &request{ctx: ctx, source: source, user: user}
	if q.oid != "" {
		var err error
		if r.relations, err = loadRelations(ctx, source); err != nil {
			return nil, err
		}
		i := slices.IndexFunc(r.relations, func(rel *relation) bool { return rel.oid() == q.oid })
		if i < 0 {
			return nil, nil
		}
		r.relation = r.relations[i]
	}
	all, err := q.view.rows(r)
	var rows [][]string
	for _, row := range all {
		if slices.ContainsFunc(q.filters, func(keep func([]string) bool) bool { return !keep(row) }) {
			continue
		}
		picked := make([]string, len(q.fields))
		for i, field := range q.fields {
			picked[i] = field(row)
		}
		rows = append(rows, picked)
	}
	return rows, err
}

// A view is one of psql's queries, in all the forms that its releases send.
// Patterns and expressions are written as spell writes them, where … is any text.
type view struct {
	// pattern matches what follows the select list, or all of the query if whole is set.
	pattern *regexp.Regexp
	whole   bool
	// columns are the expressions whose values rows returns, and constants those
	// that have one value. If rows is nil the answer is always empty.
	columns   []string
	constants map[string]string
	rows      func(*request) ([][]string, error)
}

// A request is one run of a view.
type request struct {
	ctx    context.Context
	source Source
	user   string
	// These are set if the query names a relation by its OID.
	relations []*relation
	relation  *relation
}

// shape compiles a view's pattern, in which <oid> and <where> capture those parts.
func shape(text string) *regexp.Regexp {
	return regexp.MustCompile(`(?s)^ ?` + strings.NewReplacer(
		"…", ".*", "<oid>", `'(?P<oid>\d+)'`, "<where>", `(?: where (?P<where>.*?))?`,
		"<joins>", `(?: left join \w+ \w+ on \w+\.\w+=\w+\.\w+)*`, " order by", " ?order by",
	).Replace(regexp.QuoteMeta(text)) + `$`)
}

func (v *view) field(expression string) func(row []string) string {
	is := func(known string) bool {
		prefix, open := strings.CutSuffix(known, "…")
		return expression == known || open && strings.HasPrefix(expression, prefix)
	}
	if i := slices.IndexFunc(v.columns, is); i >= 0 {
		return func(row []string) string { return row[i] }
	}
	for known, text := range v.constants {
		if is(known) {
			return func([]string) string { return text }
		}
	}
	return nil
}
