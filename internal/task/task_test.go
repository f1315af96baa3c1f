package task

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spandrel/spandrel/errmap"
)

func TestStopWaitsForWorkButNotForEver(t *testing.T) {
	const grace = 3 * time.Second
	for name, c := range map[string]struct {
		work func(*testing.T, *Group)
		want time.Duration
	}{
		"work that ends": {func(*testing.T, *Group) { time.Sleep(time.Second) }, time.Second},
		"work that is added meanwhile": {func(_ *testing.T, g *Group) {
			time.Sleep(time.Second)
			g.Go(func() { time.Sleep(time.Second) })
		}, 2 * time.Second},
		"work that needs to be told": {func(_ *testing.T, g *Group) { <-g.Context().Done() }, grace},
		"work that is stuck":         {func(t *testing.T, _ *Group) { <-t.Context().Done() }, grace + unwind},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g, start := NewGroup(), time.Now()
				g.Go(func() { c.work(t, g) })
				g.Stop(grace)
				if took := time.Since(start); took != c.want {
					t.Errorf("Stop took %v, want %v", took, c.want)
				}
			})
		})
	}
}

func TestFlightIsSharedOutlivesItsCallerAndRunsAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, failure, runs := NewGroup(), errors.New("failed"), 0
		var flight Flight
		join := func(ctx context.Context, want error) {
			t.Helper()
			run, _ := flight.Join(g, func() error {
				runs++
				time.Sleep(time.Second)
				return failure
			})
			if err := run.Wait(ctx); !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
		}
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		join(ended, context.Canceled)
		join(t.Context(), failure)
		join(t.Context(), failure)
		g.Stop(0)
		join(t.Context(), errmap.ErrClosed)
		if runs != 2 {
			t.Errorf("%d runs, want 2", runs)
		}
	})
}
