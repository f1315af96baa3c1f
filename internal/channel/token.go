package channel

import (
	"context"
	"encoding/json/v2"
	"errors"
	"net"
	"sync/atomic"
	"time"

	"cloud.google.com/go/auth"
	"google.golang.org/api/option"
	"google.golang.org/api/option/internaloption"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/rpc"
	"github.com/spandrel/spandrel/internal/task"
)

const (
	// A token is renewed in the background when it has less than renewEarly
	// left, and no longer sent when it has less than expiryMargin.
	renewEarly   = 3 * time.Minute
	expiryMargin = 5 * time.Second
)

// authenticate finds the credential that all connections will share. It may
// block, and is not called again once it has succeeded.
func (d *dialer) authenticate(tasks *task.Group, cfg dsn.Config) error {
	if !d.needsToken {
		return nil
	}
	named, err := namedCredentials(cfg)
	if err != nil {
		return err
	}
	options := d.with(named...)
	found, err := bounded(tasks.Context(), cfg.ConnectTimeout, func(context.Context) (*auth.Credentials, error) {
		// The credential may keep this context for its refreshes.
		return internaloption.AuthCreds(tasks.Context(), options)
	})
	if errors.Is(err, rpc.ErrClosed) {
		return err
	} else if err != nil {
		return errmap.New(errmap.ErrUnauthenticated, "cannot load credentials: %w", err)
	}
	d.tokens = &tokens{source: found, tasks: tasks, timeout: cfg.ConnectTimeout}
	d.options = append(options, option.WithCredentials(nil), option.WithAuthCredentials(auth.NewCredentials(&auth.CredentialsOptions{
		TokenProvider:          d.tokens,
		QuotaProjectIDProvider: auth.CredentialsPropertyFunc(found.QuotaProjectID),
		UniverseDomainProvider: auth.CredentialsPropertyFunc(found.UniverseDomain),
	})))
	return nil
}

// namedCredentials returns the option for the DSN's credentials, if it has any.
func namedCredentials(cfg dsn.Config) ([]option.ClientOption, error) {
	key, data := "credentials_json", []byte(cfg.CredentialsJSON)
	if cfg.CredentialsFile != "" {
		key = "credentials"
		var err error
		if data, err = readSecret(key, cfg.CredentialsFile); err != nil {
			return nil, err
		}
	} else if len(data) == 0 {
		return nil, nil
	}
	var file struct {
		Type option.CredentialsType `json:"type"`
	}
	// The parser's error would quote the secret.
	if json.Unmarshal(data, &file) != nil || file.Type == "" {
		return nil, errmap.New(errmap.ErrUnauthenticated, `%s is not a Google credentials file: want JSON with a "type"`, key)
	}
	return []option.ClientOption{option.WithAuthCredentialsJSON(file.Type, data)}, nil
}

var errNoAnswer = errors.New("no answer within connect_timeout")

// bounded returns by the timeout even if f ignores its context, as every
// oauth2.TokenSource does. Nothing can end such a call, so it is left behind.
func bounded[T any](life context.Context, timeout time.Duration, f func(context.Context) (*T, error)) (*T, error) {
	ctx, cancel := context.WithTimeout(life, timeout)
	defer cancel()
	var value *T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = f(ctx)
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		if life.Err() != nil {
			return nil, rpc.ErrClosed
		}
		return nil, errNoAnswer
	}
}

// tokens caches a credential's token. The library's own cache fetches with the
// context of one caller, while the others wait on a mutex and miss their
// deadlines.
type tokens struct {
	source  auth.TokenProvider
	tasks   *task.Group
	timeout time.Duration

	current atomic.Pointer[auth.Token]
	flight  task.Flight
	renewed atomic.Int64 // the second of the last background renewal
	starved atomic.Bool  // a call has had to wait for a token, and none has come since
}

// Token implements auth.TokenProvider. Its errors are gRPC statuses.
func (t *tokens) Token(ctx context.Context) (*auth.Token, error) {
	if token := t.current.Load(); token != nil {
		if token.Expiry.IsZero() {
			return token, nil
		}
		// By the wall clock, because the monotonic one stops while a machine sleeps.
		now := time.Now()
		left := token.Expiry.Round(0).Sub(now)
		if left > expiryMargin {
			if left < renewEarly && t.renewed.Swap(now.Unix()) != now.Unix() {
				t.flight.Join(t.tasks, t.fetch)
			}
			return token, nil
		}
	}
	t.starved.Store(true)
	run, _ := t.flight.Join(t.tasks, t.fetch)
	if err := run.Wait(ctx); ctx.Err() != nil {
		return nil, status.FromContextError(ctx.Err()).Err()
	} else if err != nil {
		return nil, status.Errorf(tokenCode(err), "cannot get an access token: %v", err)
	}
	return t.current.Load(), nil
}

func (t *tokens) fetch() error {
	token, err := bounded(t.tasks.Context(), t.timeout, t.source.Token)
	if err != nil {
		return err
	}
	if token == nil || token.Value == "" {
		return errors.New("the token source returned an empty token")
	}
	t.current.Store(token)
	t.starved.Store(false)
	return nil
}

// tokenCode tells a token service that is down, which is worth a retry, from
// one that refuses the credential.
func tokenCode(err error) codes.Code {
	refusal, answered := errors.AsType[*auth.Error](err)
	_, unreachable := errors.AsType[net.Error](err)
	if answered && refusal.Temporary() || unreachable || errors.Is(err, errNoAnswer) || errors.Is(err, rpc.ErrClosed) {
		return codes.Unavailable
	}
	return codes.Unauthenticated
}
