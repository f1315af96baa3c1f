package rpc

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// With no call succeeding, a connector retries budgetBurst times at once and
// then budgetRate times a second.
const (
	budgetBurst = 50
	budgetRate  = 25
)

// A budget keeps an outage from multiplying the load. It delays retries and
// never fails them. Each success lets more waiters through, so the queue
// empties at once when the outage ends.
type budget struct {
	limiter *rate.Limiter
	// turn admits one waiter to the limiter at a time. A long queue therefore
	// books no future tokens, which would delay retries after it has gone.
	turn    chan struct{}
	credits chan struct{}
	waiting atomic.Int32
}

func newBudget() *budget {
	return &budget{
		limiter: rate.NewLimiter(budgetRate, budgetBurst),
		turn:    make(chan struct{}, 1),
		credits: make(chan struct{}),
	}
}

// wait returns when a retry may go, or ctx has ended, or closed is.
func (b *budget) wait(ctx context.Context, closed <-chan struct{}) {
	b.waiting.Add(1)
	defer b.waiting.Add(-1)
	var token *rate.Reservation
	var ready <-chan time.Time
	for turn := b.turn; ; {
		select {
		case turn <- struct{}{}:
			defer func() { <-b.turn }()
			turn, token = nil, b.limiter.Reserve()
			ready = time.After(token.Delay())
			continue
		case <-ready:
			return
		case <-b.credits:
		case <-ctx.Done():
		case <-closed:
		}
		if token != nil {
			token.Cancel()
		}
		return
	}
}

// succeeded lets up to two waiters go.
func (b *budget) succeeded() {
	if b.waiting.Load() == 0 {
		return
	}
	for range 2 {
		select {
		case b.credits <- struct{}{}:
		default:
		}
	}
}
