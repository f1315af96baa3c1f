package pooladapter

import (
	"context"
	"time"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/rpc"
)

// SessionInfo is what Spanner knows of a session.
type SessionInfo struct {
	Name string
	// LastUsed is approximate. Either time is zero if the server gives none.
	Created, LastUsed time.Time
	Labels            map[string]string
	Role              string
	Multiplexed       bool
}

// Sessions lists the database's sessions, whichever client made them. Spanner
// leaves out multiplexed ones.
func (p *Pool) Sessions(ctx context.Context) ([]SessionInfo, error) {
	if err := p.requireDatabase(); err != nil {
		return nil, err
	}
	router := p.Router(rpc.NewHeaders(p.database, "database", p.database))
	var sessions []SessionInfo
	for token, seen := "", map[string]bool{}; !seen[token]; {
		seen[token] = true
		var page spannerpb.ListSessionsResponse
		err := p.client.Invoke(ctx, router, rpc.Method{Name: spannerpb.Spanner_ListSessions_FullMethodName},
			&spannerpb.ListSessionsRequest{Database: p.database, PageSize: 1000, PageToken: token}, &page)
		if err != nil {
			return nil, err
		}
		for _, s := range page.GetSessions() {
			sessions = append(sessions, SessionInfo{
				Name: s.GetName(), Created: asTime(s.GetCreateTime()), LastUsed: asTime(s.GetApproximateLastUseTime()),
				Labels: s.GetLabels(), Role: s.GetCreatorRole(), Multiplexed: s.GetMultiplexed(),
			})
		}
		if token = page.GetNextPageToken(); token == "" {
			return sessions, nil
		}
	}
	return nil, errmap.New(errmap.ErrInternal, "cannot list the sessions of %s: the server repeats a page", p.database)
}

func asTime(t *timestamppb.Timestamp) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.AsTime()
}
