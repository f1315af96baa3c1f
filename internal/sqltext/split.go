package sqltext

// Split cuts an INSERT ... VALUES that has more than maxParams parameters into
// statements that have no more, with the rows in order. It returns nil for any
// other statement, if one row alone has too many, and if there is a subquery,
// which would see the rows of earlier pieces.
func (s *Statement) Split(maxParams int) []*Statement {
	if len(s.Params) <= maxParams {
		return nil
	}
	in := s.outline()
	if in == nil || in.subquery {
		return nil
	}
	head, tail := span{0, in.rows[0].start}, span{in.rows[len(in.rows)-1].end, len(s.SQL)}
	w := newWriter(s.SQL, s.dialect, s.arguments())
	declare := func(part span) int {
		for _, m := range within(part, in.marks) {
			w.declare(m.arg, "")
		}
		return len(w.params)
	}
	var pieces []*Statement
	texts := map[string]string{}
	for rows := in.rows; len(rows) > 0; {
		// A dry run finds how many rows fit beside the parameters of the tail.
		w.params = make([]Param, 0, max(maxParams, 0))
		declare(tail)
		n := 0
		for n < len(rows) && declare(rows[n]) <= maxParams {
			n++
		}
		if n == 0 {
			return nil
		}
		w.forget(0)
		for _, part := range []span{head, {rows[0].start, rows[n-1].end}, tail} {
			w.copy(part, in.marks)
		}
		piece := *s
		if piece.SQL = texts[string(w.text)]; piece.SQL == "" {
			piece.SQL = string(w.text)
			texts[piece.SQL] = piece.SQL
		}
		piece.Params = w.finish()
		pieces, rows = append(pieces, &piece), rows[n:]
	}
	return pieces
}

// arguments returns how long a list of arguments must be for s.
func (s *Statement) arguments() (n int) {
	for _, p := range s.Params {
		n = max(n, p.Arg+1)
	}
	return n
}
