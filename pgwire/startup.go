package pgwire

import (
	"bufio"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/spandrel/spandrel/pgwire/internal/pgerr"
	"github.com/spandrel/spandrel/pgwire/internal/pgvalue"
)

const (
	alpn = "postgresql"
	// startupLimit bounds each message of a client that has not logged in.
	startupLimit = 10_000

	cancelCode, tlsCode, gssCode = 80877102, 80877103, 80877104

	tlsHandshakeRecord = 0x16
)

// logIn runs the start-up exchange. It returns io.EOF after a cancel request.
func (s *session) logIn() error {
	timeout := s.server.config.StartupTimeout
	s.control.setDeadline(time.Now().Add(timeout))
	startup, err := s.negotiate()
	if err == nil {
		err = s.accept(startup)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return pgerr.New(pgerr.Canceled, "the client did not log in within %s", timeout)
	}
	s.control.setDeadline(time.Time{})
	s.link.limit = s.server.config.MaxMessageSize
	return err
}

// negotiate settles the encryption, and returns the start-up packet.
func (s *session) negotiate() ([]byte, error) {
	if first, err := s.link.peek(); err != nil {
		return nil, err
	} else if first == tlsHandshakeRecord && s.server.config.TLS != nil {
		if err := s.encrypt(); err != nil {
			return nil, err
		}
		// Without the name, the handshake may have been meant for another service.
		if s.link.conn.(*tls.Conn).ConnectionState().NegotiatedProtocol != alpn {
			return nil, s.link.breach("a direct TLS connection must ask for the ALPN protocol %q", alpn)
		}
	}
	for asked := map[uint32]bool{}; ; {
		packet, err := s.link.readBody()
		if err != nil {
			return nil, err
		} else if len(packet) < 4 {
			return nil, s.link.breach("invalid length of startup packet")
		}
		code := binary.BigEndian.Uint32(packet)
		switch {
		case code == cancelCode:
			var request pgproto3.CancelRequest
			if request.Decode(packet) == nil {
				if target := s.server.session(request.ProcessID); target != nil {
					target.control.interrupt(request.SecretKey)
				}
			}
			return nil, io.EOF
		case code != tlsCode && code != gssCode:
			return packet, nil
		case asked[code] || s.encrypted():
			return nil, s.link.breach("encryption was requested twice")
		case code == gssCode || s.server.config.TLS == nil:
			s.link.out = append(s.link.out, 'N')
			err = s.link.flush()
		case s.link.reader.Buffered() > 0:
			return nil, s.link.breach("received unencrypted data after SSL request")
		default:
			s.link.out = append(s.link.out, 'S')
			if err = s.link.flush(); err == nil {
				err = s.encrypt()
			}
		}
		if asked[code] = true; err != nil {
			return nil, err
		}
	}
}

// A peekedConn starts with the bytes that a reader has taken from it.
type peekedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c peekedConn) Read(b []byte) (int, error) { return c.reader.Read(b) }

func (s *session) encrypt() error {
	conn := tls.Server(peekedConn{s.link.conn, s.link.reader}, s.server.config.TLS)
	s.link.attach(conn)
	return s.link.fail(conn.Handshake())
}

func (s *session) encrypted() bool {
	_, ok := s.link.conn.(*tls.Conn)
	return ok
}

func (s *session) accept(packet []byte) error {
	version := binary.BigEndian.Uint32(packet)
	if version>>16 != 3 {
		return pgerr.New(pgerr.Unsupported, "unsupported frontend protocol %d.%d: the server supports 3.0", version>>16, version&0xffff)
	}
	// Every minor version has the same packet, though pgproto3 takes only those that it knows.
	binary.BigEndian.PutUint32(packet, pgproto3.ProtocolVersion30)
	var startup pgproto3.StartupMessage
	if err := startup.Decode(packet); err != nil {
		return s.link.breach("invalid startup packet layout")
	}
	var extensions []string
	for key, text := range startup.Parameters {
		if err := pgvalue.CheckText(key + text); err != nil {
			return err
		}
		if strings.HasPrefix(key, "_pq_.") {
			extensions = append(extensions, key)
			delete(startup.Parameters, key)
		}
	}
	if version != pgproto3.ProtocolVersion30 || extensions != nil {
		s.link.send(&pgproto3.NegotiateProtocolVersion{NewestMinorProtocol: pgproto3.ProtocolVersion30, UnrecognizedOptions: extensions})
	}

	switch s.user = startup.Parameters["user"]; {
	case s.remote && !s.encrypted():
		return pgerr.New(pgerr.Unauthorized, "this server requires TLS").WithHint("Connect with sslmode=verify-full or sslmode=require.")
	case s.user == "":
		return pgerr.New(pgerr.Unauthorized, "no PostgreSQL user name specified in startup packet")
	case s.server.verifier != nil:
		if err := s.authenticate(); err != nil {
			return err
		}
	}
	if err := s.checkDatabase(startup.Parameters["database"]); err != nil {
		return err
	}
	if err := s.server.admit(s); err != nil {
		return err
	}
	if err := s.applyStartup(startup.Parameters); err != nil {
		return pgerr.From(err)
	}
	s.link.send(&pgproto3.AuthenticationOk{})
	s.link.send(&pgproto3.ParameterStatus{Name: "session_authorization", Value: s.user})
	s.link.send(&pgproto3.BackendKeyData{ProcessID: s.pid, SecretKey: s.control.secret[:]})
	s.ready()
	return s.link.flush()
}

// checkDatabase takes the names that clients send by default for the one that is
// served. Any other is refused, lest a write go to a database it was not meant for.
func (s *session) checkDatabase(name string) error {
	served := s.server.config.Database
	if slices.Contains([]string{served.Database, served.DatabasePath(), "", "postgres", s.user}, name) {
		return nil
	}
	return pgerr.New(pgerr.NoDatabase, "database %s is not served here", pgerr.Quote(name)).WithHint("This server serves %q.", served.Database)
}

// applyStartup makes the client's parameters the ones that RESET returns to.
func (s *session) applyStartup(parameters map[string]string) error {
	pairs, err := parseOptions(parameters["options"])
	if err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(parameters)) {
		switch text := parameters[key]; key {
		case "user", "database", "options":
		case "replication":
			if on, ok := pgvalue.ParseBool(text); on || !ok {
				return pgerr.New(pgerr.Unsupported, "replication is not supported").WithHint("Use Spanner's change streams.")
			}
		default:
			pairs = append(pairs, [2]string{key, text})
		}
	}
	return s.startSettings(pairs)
}

// parseOptions reads "-c key=value --key=value", where a backslash escapes a space.
func parseOptions(options string) (pairs [][2]string, err error) {
	// A packet's strings hold no zero byte, so one can stand for an escaped space.
	words := strings.Fields(strings.NewReplacer(`\\`, `\`, `\ `, "\x00").Replace(options))
	for i := 0; i < len(words); i++ {
		word := words[i]
		if word == "-c" && i+1 < len(words) {
			i++
			word += words[i]
		}
		flag := word[:min(2, len(word))]
		key, text, ok := strings.Cut(strings.ReplaceAll(word[len(flag):], "\x00", " "), "=")
		if !ok || flag != "-c" && flag != "--" {
			return nil, pgerr.New(pgerr.Syntax, "invalid startup option %s", pgerr.Quote(word)).WithHint("Write it as -c name=value.")
		}
		pairs = append(pairs, [2]string{strings.ReplaceAll(key, "-", "_"), text})
	}
	return pairs, nil
}
