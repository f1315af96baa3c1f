package gormspanner

import (
	"slices"
	"strings"

	"gorm.io/gorm"

	"github.com/spandrel/spandrel/internal/sqltext"
)

func (m spannerMigrator) CreateView(name string, option gorm.ViewOption) error {
	if option.Query == nil {
		return gorm.ErrSubQueryRequired
	}
	return m.run(func(p *plan) error {
		// A GoogleSQL view may not have SELECT *, so name the model's columns.
		stmt := scratch(p.db)
		write(stmt, option.Query.Session(&gorm.Session{QueryFields: true}))
		if stmt.Error != nil {
			return stmt.Error
		}
		query, err := p.inline(stmt.SQL.String(), stmt.Vars)
		if from := option.Query.Statement; !p.postgres() && from.Model != nil && from.SQL.Len() == 0 {
			source := &gorm.Statement{DB: p.db, Table: from.Table}
			if source.Parse(from.Model) == nil {
				query = p.qualify(query, source)
			}
		}
		p.add("CREATE", when(option.Replace, "OR REPLACE"), "VIEW", p.quotePath(p.parsePath(name)),
			"SQL SECURITY INVOKER AS", query, option.CheckOption)
		return err
	})
}

// qualify puts the table before the model's columns, as a GoogleSQL view must.
// It gives up on a subquery, where a name may belong to another table.
func (d *dialector) qualify(query string, source *gorm.Statement) string {
	tokens := slices.Collect(sqltext.Tokens(query, d.dialect))
	aliases := map[string]bool{}
	for i, t := range tokens {
		if i > 0 && t.Is("SELECT") {
			return query
		}
		if at(tokens, i-1).Is("AS") {
			aliases[t.Value()] = true
		}
	}
	var b strings.Builder
	copied := 0
	for i, t := range tokens {
		before, after := at(tokens, i-1), at(tokens, i+1)
		if d.nameOf(t) != "" && fieldOf(source.Schema, t.Value()) != nil && !aliases[t.Value()] &&
			!slices.ContainsFunc([]string{".", "FROM", "JOIN"}, before.Is) && !after.Is(".") && !after.Is("(") {
			b.WriteString(query[copied:t.Pos] + d.quote(source.Table) + ".")
			copied = t.Pos
		}
	}
	return b.String() + query[copied:]
}

// inline puts literals in the place of placeholders.
func (d *dialector) inline(sql string, vars []any) (string, error) {
	var b strings.Builder
	copied := 0
	for t := range sqltext.Tokens(sql, d.dialect) {
		if t.Text != "?" || len(vars) == 0 {
			continue
		}
		literal, err := d.literal(vars[0])
		if err != nil {
			return "", err
		}
		// The spaces keep a sign from making a comment of "1-?".
		b.WriteString(sql[copied:t.Pos] + " " + literal + " ")
		copied, vars = t.Pos+1, vars[1:]
	}
	return b.String() + sql[copied:], nil
}

func (m spannerMigrator) DropView(name string) error {
	return m.run(func(p *plan) error {
		if view := p.parsePath(name); len(p.about("views", view)) > 0 {
			p.add("DROP VIEW", p.quotePath(view))
		}
		return nil
	})
}

// dropViewsOf drops the views that read the tables, each after those that read it.
func (p *plan) dropViewsOf(tables []path) {
	readers := map[path][]path{}
	for _, r := range p.list("views").all {
		for _, source := range p.sources(r["view_definition"]) {
			readers[source] = append(readers[source], p.tableOf(r))
		}
	}
	dropped := map[path]bool{}
	var dropReaders func(source path)
	dropReaders = func(source path) {
		for _, view := range readers[p.foldPath(source)] {
			if !dropped[view] {
				dropped[view] = true
				dropReaders(view)
				p.add("DROP VIEW", p.quotePath(view))
			}
		}
	}
	for _, table := range tables {
		dropReaders(table)
	}
}

var endOfFrom = []string{"SELECT", "WHERE", "GROUP", "HAVING", "ORDER", "LIMIT", "UNION", "INTERSECT", "EXCEPT"}

// sources returns the folded names in a query's FROM clauses, since
// INFORMATION_SCHEMA does not say what a view reads.
func (d *dialector) sources(query string) []path {
	// A level is the text inside one pair of parentheses.
	type level struct{ query, inFrom bool }
	var (
		levels    = []level{{}}
		found     []path
		local     = map[path]bool{} // the names that WITH gives
		wantTable bool
	)
	tokens := slices.Collect(sqltext.Tokens(query, d.dialect))
	for i, t := range tokens {
		here, wanted := &levels[len(levels)-1], wantTable
		wantTable = false
		switch {
		case t.Kind == sqltext.Hint:
			wantTable = wanted
		case t.Is("("), t.Is("["):
			levels, wantTable = append(levels, level{inFrom: wanted}), wanted
		case (t.Is(")") || t.Is("]")) && len(levels) > 1:
			levels = levels[:len(levels)-1]
		case slices.ContainsFunc(endOfFrom, t.Is):
			*here = level{query: true}
		case t.Is("FROM") && here.query && !at(tokens, i-1).Is("DISTINCT"), t.Is("JOIN"), t.Is(",") && here.inFrom:
			here.inFrom, wantTable = true, true
		case at(tokens, i+1).Is("AS") && at(tokens, i+2).Is("("):
			local[path{name: d.nameOf(t)}] = true
		case wanted && at(tokens, i+1).Is("."):
			found = append(found, d.newPath(d.nameOf(t), d.nameOf(at(tokens, i+2))))
		case wanted:
			found = append(found, path{name: d.nameOf(t)})
		}
	}
	return slices.DeleteFunc(found, func(p path) bool { return local[p] })
}
