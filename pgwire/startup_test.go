package pgwire_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"maps"
	"net"
	"net/http/httptest"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/internal/fake"
	"github.com/spandrel/spandrel/pgwire"
)

// An exposed listener is on loopback, and says that it is not.
type exposed struct{ net.Listener }

func (exposed) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4zero, Port: 1} }

// certificate returns one that is valid for 127.0.0.1, and the roots that trust it.
func certificate() (*tls.Config, *x509.CertPool) {
	lender := httptest.NewTLSServer(nil)
	defer lender.Close()
	roots := x509.NewCertPool()
	roots.AddCert(lender.Certificate())
	return &tls.Config{Certificates: lender.TLS.Certificates}, roots
}

func TestExposedListenerNeedsTLSAndPassword(t *testing.T) {
	encryption, roots := certificate()
	for name, config := range map[string]pgwire.Config{"neither": {}, "no TLS": {Password: "x"}, "no password": {TLS: encryption}} {
		s, _ := onFake(t, config)
		contains(t, name+": "+fmt.Sprint(s.server.Serve(exposed{listen(t)})), "needs both TLS and a password")
	}

	l := listen(t)
	s := serve(t, fake.New(t, fake.Dialect(dsn.PostgreSQL)).DSN(), exposed{l}, pgwire.Config{TLS: encryption, Password: "pässword"})
	for _, c := range []struct{ name, parameters, state string }{
		{"TLS and the password", "password=pässword&sslmode=verify-full&channel_binding=disable", ""},
		{"channel binding", "password=pässword&sslmode=verify-full&channel_binding=require", ""},
		{"direct TLS", "password=pässword&sslmode=verify-full&sslnegotiation=direct", ""},
		{"a wrong password", "password=password&sslmode=verify-full", "28P01"},
		{"no password", "sslmode=verify-full", "28P01"},
		{"plain text", "password=pässword&sslmode=disable", "28000"},
	} {
		t.Run(c.name, func(t *testing.T) {
			config := must(pgconn.ParseConfig("postgres://someone@" + l.Addr().String() + "/d?" + c.parameters))(t)
			if config.TLSConfig != nil {
				config.TLSConfig.RootCAs = roots
			}
			conn, err := pgconn.ConnectConfig(t.Context(), config)
			if c.state != "" {
				wantState(t, err, c.state)
				return
			}
			defer must(conn, err)(t).Close(t.Context())
			must(0, conn.Exec(t.Context(), "SELECT 1").Close())(t)
		})
	}
	s.addr = l.Addr().String()
	t.Run("text sent ahead of the handshake is refused", func(t *testing.T) {
		equal(t, "answer", s.dial(t).ask(&pgproto3.SSLRequest{}, startup(pgproto3.ProtocolVersion30)), "FATAL 08P01; closed")
	})
	t.Run("a query in place of the password is refused", func(t *testing.T) {
		s, spanner := onFake(t, pgwire.Config{Password: "x"})
		spanner.ResetCalls()
		equal(t, "answer", s.dial(t).ask(startup(pgproto3.ProtocolVersion30), query("SELECT 1")), "AuthenticationSASL; FATAL 08P01; closed")
		equal(t, "queries", len(spanner.Calls("ExecuteStreamingSql")), 0)
	})
}

func TestStartupParameters(t *testing.T) {
	s, _ := onFake(t, pgwire.Config{})
	for _, c := range []struct {
		name       string
		version    uint32
		parameters map[string]string
		want       []string
	}{
		{"defaults", 3 << 16, nil, []string{"AuthenticationOk", "client_encoding=UTF8", "standard_conforming_strings=on", "server_version=14.1", "TimeZone=UTC", "BackendKeyData", "ready I"}},
		{"a newer protocol is declined", 3<<16 | 9, map[string]string{"_pq_.x": "1"}, []string{"NegotiateProtocolVersion; AuthenticationOk"}},
		{"an older protocol", 2 << 16, nil, []string{"FATAL 0A000"}},
		{"options", 3 << 16, map[string]string{"options": `-c timezone=Europe/Oslo -capplication_name=a\ b --default-transaction-read-only=on`, "datestyle": "ISO, DMY"},
			[]string{"TimeZone=Europe/Oslo", "application_name=a b", "default_transaction_read_only=on", "DateStyle=ISO, DMY"}},
		{"a bad option", 3 << 16, map[string]string{"options": "-x"}, []string{"FATAL 42601"}},
		{"an unknown parameter", 3 << 16, map[string]string{"nope": "1"}, []string{"FATAL 42704"}},
		{"another encoding", 3 << 16, map[string]string{"client_encoding": "LATIN1"}, []string{"FATAL 22023"}},
		{"a search path that would not be followed", 3 << 16, map[string]string{"search_path": "tenant, public"}, []string{"FATAL 22023"}},
		{"the database by its path", 3 << 16, map[string]string{"database": fake.Database}, []string{"ready I"}},
		{"another database", 3 << 16, map[string]string{"database": "other"}, []string{"FATAL 3D000"}},
		{"no user", 3 << 16, map[string]string{"user": ""}, []string{"FATAL 28000"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			m := startup(c.version).(*pgproto3.StartupMessage)
			maps.Copy(m.Parameters, c.parameters)
			contains(t, s.dial(t).ask(m), c.want...)
		})
	}
	t.Run("RESET returns to them", func(t *testing.T) {
		c := s.connect(t, "application_name=a&statement_timeout=9s&default_query_exec_mode=exec")
		for _, reset := range []string{"reset all", "discard all", "reset application_name; set statement_timeout to default"} {
			c.exec("set application_name = b; set statement_timeout = 0")
			c.exec(reset)
			var timeout string
			must(0, c.QueryRow(t.Context(), "show statement_timeout").Scan(&timeout))(t)
			equal(t, reset, c.PgConn().ParameterStatus("application_name")+" "+timeout, "a 9s")
		}
	})
}
