package pgwire_test

import (
	"bytes"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/spandrel/spandrel/internal/fake"
	"github.com/spandrel/spandrel/pgwire"
)

// A playback is a connection whose client has said all that it will.
type playback struct {
	net.Conn
	in     io.Reader
	out    bytes.Buffer
	closed chan struct{}
}

func (p *playback) Read(b []byte) (int, error)  { return p.in.Read(b) }
func (p *playback) Write(b []byte) (int, error) { return p.out.Write(b) }
func (p *playback) Close() error                { close(p.closed); return p.Conn.Close() }

// A feed is a listener that accepts what it is sent.
type feed chan net.Conn

func (f feed) Addr() net.Addr { return &net.UnixAddr{} }
func (f feed) Close() error   { return nil }

func (f feed) Accept() (net.Conn, error) {
	if conn, ok := <-f; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

// FuzzMessages plays any bytes as one client. The session must end without a
// panic, and all that it sends must be well-formed.
func FuzzMessages(f *testing.F) {
	data := func(text string) message { return &pgproto3.CopyData{Data: []byte(text)} }
	declared := []uint32{20, 701, 1700, 17, 1184, 1186, 1016, 1009}
	for _, messages := range [][]message{
		{query("select 1; " + touch + "; " + touch), query("begin; savepoint a; select 'x; rollback to a; commit")},
		{query("set timezone = 'Europe/Oslo'; show all; reset all; select version(), current_setting('a.b', true) from pg_class")},
		{query("prepare a (int) as select $1; execute a (1); begin; declare c cursor for select 1; fetch 1 c; move all c; close c; discard all")},
		{query("select n.nspname from pg_catalog.pg_namespace n where n.nspname !~ '^pg_' order by 1; truncate t; create table t (); drop table t")},
		{query("copy t from stdin (format csv, header)"), data("a\n1\n\"2\"\n"), &pgproto3.CopyDone{}, query("copy (select 1) to stdout binary")},
		pipeline(extended(touch), extended(touch), extended("select 1"), extended("copy t from stdin"), []message{syncUp, data("1\n"), &pgproto3.CopyFail{}}),
		{parse("a", "select $1", declared...), describe('S', "a"), bind("p", "a", "1", "1.5", "1e3", `\x00`, "2024-01-01 10:00+01", "1 day", "{1}", `{"a"}`),
			describe('P', "p"), &pgproto3.Flush{}, execute("p", 1), execute("p", 0), &pgproto3.Close{ObjectType: 'S', Name: "a"}, syncUp},
		{parse("a", "execute a"), describe('S', "a"), bind("", "a"), execute("", 0), syncUp},
		{parse("", "select $1", 1700), &pgproto3.Bind{ParameterFormatCodes: []int16{1}, Parameters: [][]byte{{0, 1, 0, 0, 0, 0, 0, 2, 0, 7}}, ResultFormatCodes: []int16{1}},
			execute("", 0), &pgproto3.FunctionCall{}, syncUp},
	} {
		var b []byte
		for _, m := range messages {
			b = must(m.Encode(b))(f)
		}
		f.Add(b, true)
	}
	hello := must(startup(pgproto3.ProtocolVersion30).Encode(nil))(f)
	f.Add(hello, false)

	s, spanner := onFake(f, pgwire.Config{MaxMessageSize: 1 << 16})
	spanner.Result(touch, fake.Count(1))
	// The row also passes for one of the information schema: a column a of type bigint.
	row := []any{"a", "bigint", "", "YES", "NEVER", "", "", ""}
	spanner.Result("", fake.Rows(strings.Split("a STRING,b STRING,c STRING,d STRING,e STRING,f STRING,g STRING,h STRING", ","), row))
	clients := make(feed)
	defer close(clients)
	go func() { _ = s.server.Serve(clients) }() // It ends with the feed.

	f.Fuzz(func(t *testing.T, input []byte, logIn bool) {
		if logIn {
			input = slices.Concat(hello, input)
		}
		pipe, _ := net.Pipe()
		conn := &playback{Conn: pipe, in: bytes.NewReader(input), closed: make(chan struct{})}
		clients <- conn
		select {
		case <-conn.closed:
		case <-time.After(patience):
			t.Fatal("the session did not end")
		}
		spanner.ResetCalls()
		for _, record := range s.log.Find("panic") {
			t.Fatal(record)
		}
		// A request for encryption gets a bare N.
		out := bytes.TrimLeft(conn.out.Bytes(), "N")
		answers := pgproto3.NewFrontend(bytes.NewReader(out), io.Discard)
		for len(out) > 0 {
			m, err := answers.Receive()
			if err != nil {
				t.Fatalf("a malformed answer: %v", err)
			}
			out = out[len(must(m.Encode(nil))(t)):]
		}
	})
}
