package pgwire_test

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
)

type message = pgproto3.FrontendMessage

// A peer speaks the protocol message by message.
type peer struct {
	*pgproto3.Frontend
	conn net.Conn
	t    testing.TB
}

// dial connects, and sends nothing.
func (s *target) dial(t testing.TB) *peer {
	t.Helper()
	conn := must(net.Dial("tcp", s.addr))(t)
	t.Cleanup(func() { conn.Close() })
	return &peer{pgproto3.NewFrontend(conn, conn), conn, t}
}

func startup(version uint32) message {
	return &pgproto3.StartupMessage{ProtocolVersion: version, Parameters: map[string]string{"user": "postgres"}}
}

func (s *target) logIn(t testing.TB) *peer {
	t.Helper()
	p := s.dial(t)
	if answer := p.ask(startup(pgproto3.ProtocolVersion30)); !strings.HasSuffix(answer, "ready I") {
		t.Fatalf("logging in: %s", answer)
	}
	return p
}

func (p *peer) send(messages ...message) {
	p.t.Helper()
	for _, m := range messages {
		p.Send(m)
	}
	if err := p.Flush(); err != nil {
		p.t.Fatal(err)
	}
}

// ask sends messages, and describes the answers up to ReadyForQuery.
func (p *peer) ask(messages ...message) string {
	p.t.Helper()
	p.send(messages...)
	return p.until("ready")
}

// until describes the answers up to one that starts with word, or the connection's end.
func (p *peer) until(word string) string {
	p.t.Helper()
	if err := p.conn.SetReadDeadline(time.Now().Add(patience)); err != nil {
		p.t.Fatal(err)
	}
	var lines []string
	for {
		m, err := p.Receive()
		if err, ok := err.(net.Error); ok && err.Timeout() { //nolint:errorlint // Receive does not wrap it.
			p.t.Fatalf("no %q after %q", word, lines)
		}
		if err != nil {
			return strings.Join(append(lines, "closed"), "; ")
		}
		if lines = append(lines, spell(m)); strings.HasPrefix(lines[len(lines)-1], word) {
			return strings.Join(lines, "; ")
		}
	}
}

// spell keeps what two servers must agree on: all but the wording of errors.
func spell(m pgproto3.BackendMessage) string {
	switch m := m.(type) {
	case *pgproto3.ReadyForQuery:
		return "ready " + string(m.TxStatus)
	case *pgproto3.CommandComplete:
		return string(m.CommandTag)
	case *pgproto3.ErrorResponse:
		return m.Severity + " " + m.Code
	case *pgproto3.NoticeResponse:
		return m.Severity + " " + m.Code
	case *pgproto3.ParameterStatus:
		return m.Name + "=" + m.Value
	case *pgproto3.ParameterDescription:
		return fmt.Sprint("parameters ", m.ParameterOIDs)
	case *pgproto3.RowDescription:
		text := "columns"
		for _, f := range m.Fields {
			text += fmt.Sprintf(" %s:%d/%d", f.Name, f.DataTypeOID, f.Format)
		}
		return text
	case *pgproto3.DataRow:
		text := "row"
		for _, v := range m.Values {
			if v == nil {
				text += " NULL"
			} else {
				text += fmt.Sprintf(" %q", v)
			}
		}
		return text
	}
	return strings.TrimPrefix(fmt.Sprintf("%T", m), "*pgproto3.")
}

func query(sql string) message { return &pgproto3.Query{String: sql} }

func parse(name, sql string, oids ...uint32) message {
	return &pgproto3.Parse{Name: name, Query: sql, ParameterOIDs: oids}
}

func bind(portal, statement string, values ...string) *pgproto3.Bind {
	m := &pgproto3.Bind{DestinationPortal: portal, PreparedStatement: statement}
	for _, v := range values {
		m.Parameters = append(m.Parameters, append([]byte{}, v...))
	}
	return m
}

func describe(kind byte, name string) message {
	return &pgproto3.Describe{ObjectType: kind, Name: name}
}

func execute(portal string, rows uint32) message {
	return &pgproto3.Execute{Portal: portal, MaxRows: rows}
}

var syncUp = &pgproto3.Sync{}

func pipeline(parts ...[]message) []message { return append(slices.Concat(parts...), syncUp) }

// extended is a statement as libpq sends it, without the Sync.
func extended(sql string, values ...string) []message {
	return []message{parse("", sql), bind("", "", values...), describe('P', ""), execute("", 0)}
}
