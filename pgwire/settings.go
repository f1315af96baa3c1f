package pgwire

import (
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/internal/engine"
	"github.com/spandrel/spandrel/internal/sqltext"
	"github.com/spandrel/spandrel/internal/value"
	"github.com/spandrel/spandrel/internal/wire"
	"github.com/spandrel/spandrel/pgwire/internal/params"
	"github.com/spandrel/spandrel/pgwire/internal/pgerr"
)

// values are the PostgreSQL parameters at one point of a transaction.
type values struct {
	session *params.Values // what outlives the transaction
	current *params.Values // the same, with SET LOCAL applied
}

// settings follow a client's parameters through its transactions.
type settings struct {
	values
	committed, initial *params.Values
	committedEngine    *engine.Settings
	// initialEngine is the engine's settings that the client gave at start-up.
	initialEngine [][2]string

	// These are what the client was last told.
	told     *params.Values
	readOnly bool
}

// endSettings follows the end of a transaction, or of a request that needed none.
func (s *session) endSettings(commit bool) {
	v := &s.settings
	if commit {
		v.committed, v.committedEngine = v.session, s.conn.Settings()
	} else {
		s.conn.Restore(v.committedEngine)
	}
	v.values = values{v.committed, v.committed}
}

func (s *session) startSettings(pairs [][2]string) error {
	for _, pair := range pairs {
		key := strings.ToLower(pair[0])
		if err := s.assign(key, &pair[1], false); err != nil {
			return err
		}
		if !params.Owns(key) {
			s.settings.initialEngine = append(s.settings.initialEngine, pair)
		}
	}
	s.settings.initial = s.settings.session
	s.endSettings(true)
	return nil
}

// assign sets one parameter, of either owner. A nil text resets one of the server's.
func (s *session) assign(key string, text *string, local bool) (err error) {
	if !params.Owns(key) {
		return s.conn.Set(key, *text, local)
	}
	change := func(v *params.Values) (*params.Values, error) {
		if text == nil {
			return v.Reset(key, s.settings.initial)
		}
		return v.With(key, *text)
	}
	next := s.settings.values
	if next.current, err = change(next.current); err == nil && !local {
		next.session, err = change(next.session)
	}
	if err == nil {
		s.settings.values = next
	}
	return err
}

// set runs SET or RESET.
func (s *session) set(statement *engine.Statement) error {
	c := &statement.Command
	key, reset := strings.ToLower(c.Name), c.Default || c.Op == sqltext.OpReset
	if s.tx.block == none && (c.Local || c.Op == sqltext.OpSetTransaction) {
		s.warn(pgerr.NoTransaction, "SET LOCAL and SET TRANSACTION can only be used in transaction blocks")
		return nil
	}
	switch {
	case key == "timezone" && !reset && hasWord(statement.SQL, "INTERVAL"):
		return s.assign(key, new(params.ZoneOfInterval(c.Value)), c.Local)
	case params.Owns(key) && reset:
		return s.assign(key, nil, c.Local)
	case params.Owns(key):
		return s.assign(key, &c.Value, c.Local)
	case s.tx.block != none && !reset && (key == "transaction_isolation" || key == "transaction_read_only"):
		return s.assign(key, &c.Value, true) // As in PostgreSQL, these are of one transaction.
	}
	if _, err := s.conn.Execute(s.ctx, engine.Call{Statement: statement}); err != nil || !reset {
		return err
	}
	return s.restoreInitial(key, c.Local)
}

// restoreInitial takes the engine's setting, or every setting if key is empty,
// back to what the client gave at start-up.
func (s *session) restoreInitial(key string, local bool) error {
	if key == "" {
		s.settings.values = values{s.settings.initial, s.settings.initial}
	}
	for _, pair := range s.settings.initialEngine {
		if key == "" || dsn.Canonical(key) == dsn.Canonical(pair[0]) {
			if err := s.conn.Set(pair[0], pair[1], local); err != nil {
				return err
			}
		}
	}
	return nil
}

func hasWord(sql, word string) bool {
	return slices.ContainsFunc(slices.Collect(sqltext.Tokens(sql, dsn.PostgreSQL)), func(t sqltext.Token) bool { return t.Is(word) })
}

// show runs SHOW.
func (s *session) show(a *action) (rowSource, error) {
	switch key := strings.ToLower(a.Command.Name); {
	case key == "all":
		var rows [][]string
		for name, text := range s.settings.current.All() {
			rows = append(rows, []string{name, text, ""})
		}
		return textRows([]string{"name", "setting", "description"}, rows...), nil
	case key == "session_authorization":
		return textRows([]string{key}, []string{s.user}), nil
	case params.Owns(key):
		name, text, ok := s.settings.current.Get(key)
		if !ok {
			return nil, pgerr.New(pgerr.NoObject, "unrecognized configuration parameter %s", pgerr.Quote(key))
		}
		return textRows([]string{name}, []string{text}), nil
	}
	result, err := s.conn.Execute(s.ctx, engine.Call{Statement: a.Statement})
	if err != nil {
		return nil, err
	}
	columns := result.Rows.Columns()
	if columns.Types[0] != value.Bool || strings.HasPrefix(a.Command.Name, "spanner.") {
		return result.Rows, nil
	}
	// Clients compare SHOW transaction_read_only with "on".
	text, err := firstText(result.Rows)
	return textRows(columns.Names, []string{text}), err
}

// setting returns what SHOW would.
func (s *session) setting(name string) (string, error) {
	statement, _, err := s.parseOne("SHOW " + sqltext.QuoteName(name, dsn.PostgreSQL))
	if err != nil {
		return "", err
	}
	rows, err := s.show(&action{Statement: statement})
	if err != nil {
		return "", err
	}
	return firstText(rows)
}

func firstText(rows rowSource) (string, error) {
	defer rows.Close()
	row, err := rows.Next()
	switch {
	case err != nil:
		return "", err
	case row[0].Kind == wire.True || row[0].Kind == wire.False:
		return onOff(row[0].Kind == wire.True), nil
	}
	return string(row[0].Data), nil
}

func onOff(b bool) string {
	if b {
		return "on"
	}
	return "off"
}

// reportSettings sends ParameterStatus for what has changed.
func (s *session) reportSettings() {
	v := &s.settings
	if readOnly := s.conn.Settings().ReadOnly; v.told == nil || readOnly != v.readOnly && s.tx.block == none {
		s.link.send(&pgproto3.ParameterStatus{Name: "default_transaction_read_only", Value: onOff(readOnly)})
		v.readOnly = readOnly
	}
	if v.told != v.current {
		for name, text := range v.current.Report(v.told) {
			s.link.send(&pgproto3.ParameterStatus{Name: name, Value: text})
		}
		v.told = v.current
	}
}
