package endpoint

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/timestamppb"
)

const (
	maxBatch = 100 // sessions from one BatchCreateSessions
	maxIdle  = time.Hour
	maxAge   = 28 * 24 * time.Hour
)

// Sessions keeps sessions as Spanner does. It drops a regular session after an
// idle hour, and any session after 28 days. The zero value is ready for use.
type Sessions struct {
	// RegularOnly answers a request for a multiplexed session with a regular
	// one, as the emulator does.
	RegularOnly bool

	mu      sync.Mutex
	live    map[string]*spannerpb.Session
	created int
}

// Answer answers a call that creates, gets, lists or deletes sessions. For any
// other call both results are nil.
func (s *Sessions) Answer(c *Call) (proto.Message, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch r := c.Request.(type) {
	case *spannerpb.CreateSessionRequest:
		return s.create(r.GetDatabase(), r.GetSession()), nil
	case *spannerpb.BatchCreateSessionsRequest:
		if r.GetSessionTemplate().GetMultiplexed() || r.GetSessionCount() < 1 {
			return nil, status.Error(codes.InvalidArgument, "BatchCreateSessions creates one or more regular sessions")
		}
		reply := &spannerpb.BatchCreateSessionsResponse{}
		for range min(r.GetSessionCount(), maxBatch) {
			reply.Session = append(reply.Session, s.create(r.GetDatabase(), r.GetSessionTemplate()))
		}
		return reply, nil
	case *spannerpb.GetSessionRequest:
		session, err := s.find(r.GetName())
		if err != nil {
			return nil, err
		}
		return proto.Clone(session), nil
	case *spannerpb.ListSessionsRequest:
		return s.page(r), nil
	case *spannerpb.DeleteSessionRequest:
		session, err := s.find(r.GetName())
		if err != nil {
			return nil, err
		}
		if session.GetMultiplexed() {
			return nil, status.Error(codes.InvalidArgument, "a multiplexed session cannot be deleted")
		}
		delete(s.live, r.GetName())
		return &emptypb.Empty{}, nil
	}
	return nil, nil
}

// Use marks a session as used now, or returns the error for a lost one.
func (s *Sessions) Use(name string) (multiplexed bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	session, err := s.find(name)
	if err != nil {
		return false, err
	}
	session.ApproximateLastUseTime = timestamppb.Now()
	return session.GetMultiplexed(), nil
}

// Kind reports whether a session is live, and whether it is multiplexed.
func (s *Sessions) Kind(name string) (live, multiplexed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.live[name] != nil, s.live[name].GetMultiplexed()
}

// Delete deletes sessions behind the client's back: all of them if none is named.
func (s *Sessions) Delete(names ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(names) == 0 {
		clear(s.live)
	}
	for _, name := range names {
		delete(s.live, name)
	}
}

// Live returns copies of the sessions of both kinds, ordered by name.
func (s *Sessions) Live() []*spannerpb.Session {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.list()
}

func (s *Sessions) create(database string, template *spannerpb.Session) *spannerpb.Session {
	if s.live == nil {
		s.live = map[string]*spannerpb.Session{}
	}
	s.created++
	session := &spannerpb.Session{
		Name:        database + "/sessions/s" + strconv.Itoa(s.created),
		Labels:      template.GetLabels(),
		CreatorRole: template.GetCreatorRole(),
		Multiplexed: template.GetMultiplexed() && !s.RegularOnly,
		CreateTime:  timestamppb.Now(), ApproximateLastUseTime: timestamppb.Now(),
	}
	s.live[session.Name] = session
	return proto.CloneOf(session)
}

func (s *Sessions) find(name string) (*spannerpb.Session, error) {
	session, ok := s.live[name]
	if !ok || time.Since(session.GetCreateTime().AsTime()) > maxAge ||
		!session.GetMultiplexed() && time.Since(session.GetApproximateLastUseTime().AsTime()) > maxIdle {
		delete(s.live, name)
		return nil, SessionNotFound(name)
	}
	return session, nil
}

func (s *Sessions) list() (live []*spannerpb.Session) {
	for _, name := range slices.Sorted(maps.Keys(s.live)) {
		if session, err := s.find(name); err == nil {
			live = append(live, proto.CloneOf(session))
		}
	}
	return live
}

// page lists regular sessions. Its page token is the last name already listed.
func (s *Sessions) page(r *spannerpb.ListSessionsRequest) *spannerpb.ListSessionsResponse {
	reply := &spannerpb.ListSessionsResponse{Sessions: slices.DeleteFunc(s.list(), func(session *spannerpb.Session) bool {
		return session.GetMultiplexed() || session.GetName() <= r.GetPageToken() ||
			!strings.HasPrefix(session.GetName(), r.GetDatabase()+"/")
	})}
	if size := int(r.GetPageSize()); size > 0 && len(reply.Sessions) > size {
		reply.Sessions, reply.NextPageToken = reply.Sessions[:size], reply.Sessions[size-1].GetName()
	}
	return reply
}
