package pooladapter

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/oauth2"
	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"

	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/fake"
)

// An identity is a self-signed certificate for spanner.test and 127.0.0.1.
type identity struct {
	pair              tls.Certificate
	roots             *x509.CertPool
	certFile, keyFile string
}

func newIdentity(t *testing.T) identity {
	public, private, err := ed25519.GenerateKey(nil)
	check(t, err)
	template := &x509.Certificate{
		DNSNames: []string{"spanner.test"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-day), NotAfter: time.Now().Add(365 * day),
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	check(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	check(t, err)
	save := func(kind string, der []byte) string {
		path := filepath.Join(t.TempDir(), "pem")
		check(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		return path
	}
	id := identity{roots: x509.NewCertPool(), certFile: save("CERTIFICATE", cert), keyFile: save("PRIVATE KEY", key)}
	id.pair, err = tls.LoadX509KeyPair(id.certFile, id.keyFile)
	check(t, err)
	id.roots.AddCert(id.pair.Leaf)
	return id
}

func (id identity) serve(clients *x509.CertPool) fake.Option {
	config := &tls.Config{Certificates: []tls.Certificate{id.pair}}
	if clients != nil {
		config.ClientCAs, config.ClientAuth = clients, tls.RequireAndVerifyClientCert
	}
	return fake.ServerOptions(grpc.Creds(credentials.NewTLS(config)))
}

// An issuer is a token source. A token is the time at which it expires.
type issuer struct {
	fetches atomic.Int32
	trouble atomic.Pointer[func() error]
}

func (i *issuer) Token() (*oauth2.Token, error) {
	i.fetches.Add(1)
	if trouble := i.trouble.Load(); trouble != nil {
		if err := (*trouble)(); err != nil {
			return nil, err
		}
	}
	expiry := time.Now().Add(time.Hour)
	return &oauth2.Token{AccessToken: expiry.Format(time.RFC3339Nano), Expiry: expiry}, nil
}

func (i *issuer) fail(err error) { i.trouble.Store(new(func() error { return err })) }

// stall holds the fetches until the test ends.
func (i *issuer) stall(t *testing.T) {
	i.trouble.Store(new(func() error { <-t.Context().Done(); return nil }))
}

func requireToken(c *fake.Call) error {
	token, bearer := strings.CutPrefix(strings.Join(c.Metadata.Get("authorization"), ","), "Bearer ")
	if expiry, err := time.Parse(time.RFC3339Nano, token); !bearer || err != nil || time.Now().After(expiry) {
		return fake.Error(codes.Unauthenticated, "missing or expired token")
	}
	return fake.Default(c)
}

// secureBed has a TLS server that takes only calls with a live token.
func secureBed(t *testing.T, parameters string, options ...fake.Option) (*bed, *issuer) {
	id, tokens := newIdentity(t), new(issuer)
	server := fake.New(t, append(options, id.serve(nil))...)
	server.Handle("", requireToken)
	source := "spanner://" + server.Addr + "/" + fake.Database + "?ca_cert_file=" + url.QueryEscape(id.certFile) + "&" + parameters
	return newBed(t, server, source, Options{ClientOptions: []option.ClientOption{option.WithTokenSource(tokens)}}), tokens
}

func simulateTLS(t *testing.T, parameters string, f func(*testing.T, *bed, *issuer)) {
	synctest.Test(t, func(t *testing.T) {
		b, tokens := secureBed(t, parameters, fake.InMemory())
		f(t, b, tokens)
	})
}

func TestChannelsShareOneTokenOverTLSOnTCP(t *testing.T) {
	b, tokens := secureBed(t, "authority=spanner.test")
	check(t, b.Warm(t.Context()))
	check(t, together(50, func() error { return b.query(t.Context()) })())
	equal(t, "fetches", tokens.fetches.Load(), 1)
	equal(t, "authority", b.server.Calls()[0].Metadata.Get(":authority")[0], "spanner.test")
}

func TestSlowRenewalDelaysNoCall(t *testing.T) {
	simulateTLS(t, "num_channels=1", func(t *testing.T, b *bed, tokens *issuer) {
		b.warm()
		tokens.trouble.Store(new(func() error { time.Sleep(20 * time.Second); return nil }))
		for range 5 * 60 {
			pass(time.Minute)
			start := time.Now()
			check(t, b.query(t.Context()))
			within(t, "a call", start, 0)
		}
		equal(t, "fetches in five hours", tokens.fetches.Load(), 6)
	})
}

func TestTokenThatExpiredDuringAFreezeIsNotSent(t *testing.T) {
	simulateTLS(t, "", func(t *testing.T, b *bed, tokens *issuer) {
		b.warm()
		b.relay.Silence()
		pass(5 * time.Hour)
		check(t, together(20, func() error { return b.query(t.Context()) })())
		equal(t, "fetches", tokens.fetches.Load(), 2)
	})
}

func TestFailedRenewalLeavesTheOldTokenInUseUntilItExpires(t *testing.T) {
	simulateTLS(t, "", func(t *testing.T, b *bed, tokens *issuer) {
		b.warm()
		tokens.fail(errors.New("revoked"))
		pass(59 * time.Minute)
		check(t, b.query(t.Context()))
		pass(time.Minute)
		fails(t, b.query(t.Context()), errmap.ErrUnauthenticated, "revoked")
	})
}

func TestStalledTokenSourceKeepsDeadlinesAndIsAskedAgain(t *testing.T) {
	simulateTLS(t, "connect_timeout=10s", func(t *testing.T, b *bed, tokens *issuer) {
		tokens.stall(t)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		start := time.Now()
		fails(t, together(10, func() error { return b.Warm(ctx) })(), context.DeadlineExceeded, "token source")
		within(t, "giving up", start, time.Second)
		equal(t, "fetches", tokens.fetches.Load(), 1)
		equal(t, "connections made meanwhile", b.conns(), 4)

		tokens.trouble.Store(nil)
		check(t, b.query(t.Context()))
		within(t, "recovery", start, 11*time.Second)
	})
}

func TestCloseDoesNotWaitForAStalledTokenSource(t *testing.T) {
	simulateTLS(t, "", func(t *testing.T, b *bed, tokens *issuer) {
		tokens.stall(t)
		warmed := together(1, func() error { return b.Warm(t.Context()) })
		pass(time.Second)
		start := time.Now()
		check(t, b.Close())
		fails(t, warmed(), errmap.ErrClosed)
		within(t, "Close", start, 0)
	})
}

func TestTokenSourceThatFails(t *testing.T) {
	answer := func(status int) error {
		return &oauth2.RetrieveError{Response: &http.Response{StatusCode: status}, Body: []byte("the_reason")}
	}
	for name, c := range map[string]struct {
		err     error
		retried bool
	}{
		"a refused credential is reported at once": {answer(http.StatusBadRequest), false},
		"a token service that is down is retried":  {answer(http.StatusServiceUnavailable), true},
		"a network error is retried":               {&net.OpError{Op: "dial", Err: errors.New("refused")}, true},
	} {
		t.Run(name, func(t *testing.T) {
			simulateTLS(t, "", func(t *testing.T, b *bed, tokens *issuer) {
				tokens.fail(c.err)
				warmed := together(1, func() error { return b.Warm(t.Context()) })
				pass(time.Second)
				tokens.trouble.Store(nil)
				if c.retried {
					check(t, warmed())
				} else {
					fails(t, warmed(), errmap.ErrUnauthenticated, "the_reason")
				}
				check(t, b.query(t.Context()))
			})
		})
	}
}

func TestUntrustedCertificateFailsAtOnce(t *testing.T) {
	for name, parameters := range map[string]func(*testing.T, identity) string{
		"another issuer": func(t *testing.T, _ identity) string { return "ca_cert_file=" + newIdentity(t).certFile },
		"another name":   func(_ *testing.T, id identity) string { return "authority=other.test&ca_cert_file=" + id.certFile },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				id := newIdentity(t)
				server := fake.New(t, fake.InMemory(), id.serve(nil))
				b := newBed(t, server, server.Addr+"/"+fake.Database+"?"+parameters(t, id),
					Options{ClientOptions: []option.ClientOption{option.WithTokenSource(new(issuer))}})
				start := time.Now()
				fails(t, b.Warm(t.Context()), errmap.ErrUnauthenticated, "x509")
				within(t, "the report", start, 0)
			})
		})
	}
}

func TestOmniUsesMutualTLSAndNoToken(t *testing.T) {
	id, client, tokens := newIdentity(t), newIdentity(t), new(issuer)
	server := fake.New(t, id.serve(client.roots))
	b := newBed(t, server, server.Addr+"/databases/d?type=omni&ca_cert_file="+id.certFile+
		"&client_cert_file="+client.certFile+"&client_cert_key="+client.keyFile,
		Options{ClientOptions: []option.ClientOption{option.WithTokenSource(tokens)}})
	check(t, b.query(t.Context()))
	equal(t, "fetches", tokens.fetches.Load(), 0)
}

func TestUnusableCredentialsAreReportedByKeyWithoutTheSecret(t *testing.T) {
	const secret = "hunter2"
	for key, value := range map[string]string{
		"credentials":      filepath.Join(t.TempDir(), secret),
		"ca_cert_file":     filepath.Join(t.TempDir(), secret),
		"credentials_json": `{"private_key":"` + secret + `"}`,
	} {
		t.Run(key, func(t *testing.T) {
			pool, err := New(resolve(t, fake.New(t).Addr+"/"+fake.Database+"?"+key+"="+value),
				Options{ClientOptions: []option.ClientOption{option.WithTokenSource(new(issuer))}})
			if err == nil {
				defer pool.Close()
				err = pool.Warm(t.Context())
			}
			fails(t, err, errmap.ErrUnauthenticated, key)
			equal(t, "the secret shows", strings.Contains(err.Error(), secret), false)
		})
	}
}
