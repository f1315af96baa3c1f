package sqltext

// plainInsert returns the outline of an INSERT that stores each of its rows
// and says which cell is for which column, or nil.
func (s *Statement) plainInsert() *insert {
	in := s.outline()
	if in == nil || in.upsert || in.ragged {
		return nil
	}
	return in
}

// columnIndexes maps the nameKey of each listed column to its place in a row.
func (s *Statement) columnIndexes(in *insert) map[string]int {
	indexes := make(map[string]int, len(in.columns))
	for i, column := range in.columns {
		indexes[nameKey(column.folded(), s.dialect)] = i
	}
	return indexes
}

// Generated takes the column names of the result of a plain INSERT ... VALUES.
// It returns the indexes of those that are table columns left to their default
// in some row, and the number of rows. It returns nil if there are none. The
// text cannot tell a column with a default from one that is computed.
func (s *Statement) Generated(returned []string) (columns []int, rows int) {
	if !s.Returning {
		return nil, 0
	}
	in := s.plainInsert()
	if in == nil {
		return nil, 0
	}
	listed := s.columnIndexes(in)
	defaulted := make([]bool, len(in.columns))
	for _, cell := range in.defaults {
		defaulted[cell.column] = true
	}
	seen := map[string]bool{}
	for i, isColumn := range in.returnedColumns(len(returned)) {
		key := nameKey(returned[i], s.dialect)
		if at, ok := listed[key]; isColumn && !seen[key] && (!ok || defaulted[at]) {
			seen[key] = true
			columns, rows = append(columns, i), len(in.rows)
		}
	}
	return columns, rows
}

// returnedColumns says which of n result columns are columns of the table
// under their own name. It returns nil if the list cannot be matched to them.
func (in *insert) returnedColumns(n int) []bool {
	c := in.returning
	if c.done() || c.token.Is("WITH") {
		return nil
	}
	var items []bool
	star := -1
	for more := true; more; more = c.accept(",") {
		if ahead := c; ahead.take().folded() == in.table.folded() && ahead.accept(".") {
			c = ahead
		}
		first, last := c.token, Token{}
		for depth := 0; !c.done() && (depth > 0 || !c.token.Is(",")); {
			last = c.take()
			depth += nesting(last)
		}
		switch alone := first == last; {
		case first.Is("*") && alone && star < 0:
			star = len(items)
		case first.Is("*"), last.Is("*"):
			return nil
		default:
			items = append(items, alone && first.isName() && !isConstant(first))
		}
	}
	if star < 0 && len(items) != n || len(items) > n {
		return nil
	}
	columns := make([]bool, n)
	for i := range columns {
		columns[i] = true
	}
	star = max(star, 0)
	copy(columns, items[:star])
	copy(columns[n-len(items[star:]):], items[star:])
	return columns
}

// isConstant reports whether a lone word is a value and no column.
func isConstant(t Token) bool {
	return t.Is("NULL") || t.Is("TRUE") || t.Is("FALSE") || t.Is("CURRENT_DATE") || t.Is("CURRENT_TIMESTAMP")
}

// Pin returns the INSERT with the given columns supplied as parameters wherever
// it leaves them to their default. The value for row r and columns[c] is
// argument firstArg + r*len(columns) + c. It returns nil unless s is a plain
// INSERT ... VALUES.
func (s *Statement) Pin(columns []string, firstArg int) *Statement {
	in := s.plainInsert()
	if in == nil {
		return nil
	}
	if len(columns) == 0 {
		return s
	}
	listed := s.columnIndexes(in)
	var absent []int
	pinned := map[int]int{} // from a place in a row to one in columns
	for c, name := range columns {
		if at, ok := listed[nameKey(name, s.dialect)]; ok {
			pinned[at] = c
		} else {
			absent = append(absent, c)
		}
	}

	w := newWriter(s.SQL, s.dialect, max(s.arguments(), firstArg+len(in.rows)*len(columns)))
	pos := 0
	copyTo := func(end int) {
		w.copy(span{pos, end}, in.marks)
		pos = end
	}
	extend := func(item func(c int)) {
		for i, c := range absent {
			if i > 0 || !in.defaultValues {
				w.write(", ")
			}
			item(c)
		}
	}
	name := func(c int) { w.write(QuoteName(columns[c], s.dialect)) }
	if in.defaultValues {
		copyTo(in.rows[0].start)
		w.write("(")
		extend(name)
		w.write(") VALUES (")
		extend(func(c int) { w.placeholder(firstArg + c) })
		w.write(")")
		pos = in.rows[0].end
	} else {
		copyTo(in.columnsEnd)
		extend(name)
		defaults := in.defaults
		for r, row := range in.rows {
			value := func(c int) { w.placeholder(firstArg + r*len(columns) + c) }
			for ; len(defaults) > 0 && defaults[0].row == r; defaults = defaults[1:] {
				if c, ok := pinned[defaults[0].column]; ok {
					copyTo(defaults[0].start)
					value(c)
					pos = defaults[0].end
				}
			}
			copyTo(row.end - 1)
			extend(value)
		}
	}
	copyTo(len(s.SQL))
	result := *s
	result.SQL = string(w.text)
	result.Params = w.finish()
	return &result
}
