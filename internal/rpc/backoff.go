package rpc

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/spandrel/spandrel/errmap"
)

const (
	firstBackoff = 20 * time.Millisecond
	// maxBackoff is short so that traffic resumes promptly after an outage. The
	// budget, not the backoff, limits the load during one.
	maxBackoff = 2 * time.Second
)

// Backoff spaces out retries. The zero value is ready to use.
type Backoff struct{ ceiling time.Duration }

// Next returns a random pause under a ceiling that grows with each call, added
// to the delay that the server asked for.
func (b *Backoff) Next(asked time.Duration) time.Duration {
	b.ceiling = min(max(b.ceiling*13/10, firstBackoff), maxBackoff)
	return max(asked, 0) + rand.N(b.ceiling)
}

// ErrClosed reports a call that db.Close ended.
var ErrClosed = errmap.New(errmap.ErrClosed, "the database was closed")

// Sleep pauses for d. It fails if ctx ends or the connector closes first; last
// is the failure that called for the pause, and may be nil.
func (c *Client) Sleep(ctx context.Context, d time.Duration, last error) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	case <-c.closed:
	}
	return c.interrupted(ctx, last)
}

func (c *Client) interrupted(ctx context.Context, last error) error {
	select {
	case <-c.closed:
		return ErrClosed
	default:
		return Ended(ctx, last)
	}
}

// Ended returns nil while ctx is alive, and then an error that shows why it
// ended and, unless last is nil, what was being retried.
func Ended(ctx context.Context, last error) error {
	err := ctx.Err()
	if err == nil {
		return nil
	}
	// The cause is only quoted. In an errgroup it is another call's error, which
	// this one must not be taken for.
	cause := err
	if text := context.Cause(ctx).Error(); text != err.Error() {
		cause = fmt.Errorf("%w: %s", err, text)
	}
	kind := errmap.ErrCanceled
	if errors.Is(err, context.DeadlineExceeded) {
		kind = errmap.ErrTimeout
	}
	if last != nil {
		return errmap.New(kind, "%w while retrying after: %w", cause, last)
	}
	return errmap.New(kind, "%w", cause)
}
