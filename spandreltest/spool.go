package spandreltest

import (
	"context"
	"errors"
	"io"
	"os"
	"runtime"
	"sync"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

// spoolMemory is how much of a result stays in memory. The rest goes to a
// temporary file.
const spoolMemory = 256 << 10

// A spool holds the emulator's replies to one call, for any number of readers,
// while they arrive and afterwards. Resuming from it gives the very rows of
// the first attempt; running the query again would not, if the data had
// changed or the query were random.
type spool struct {
	cancel func() // stops the call that fills it

	mu      sync.Mutex
	changed chan struct{} // closed and replaced when a reply or the end arrives
	memory  [][]byte      // the first replies
	file    *os.File      // the others
	offsets []int64       // where each of those starts, and the last one ends
	size    int           // bytes in memory
	err     error         // how the call ended; io.EOF if it went well
}

func newSpool(cancel func()) *spool {
	return &spool{cancel: cancel, changed: make(chan struct{}), offsets: []int64{0}}
}

func (s *spool) add(reply proto.Message) error {
	b, err := proto.Marshal(reply)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.notify()
	if s.file == nil {
		if s.size+len(b) <= spoolMemory {
			s.memory, s.size = append(s.memory, b), s.size+len(b)
			return nil
		}
		if s.file, err = os.CreateTemp("", "spandrel-result-*"); err != nil {
			return err
		}
		_ = os.Remove(s.file.Name()) // Windows refuses while it is open
		runtime.AddCleanup(s, func(f *os.File) { _, _ = f.Close(), os.Remove(f.Name()) }, s.file)
	}
	if _, err := s.file.Write(b); err != nil {
		return err
	}
	s.offsets = append(s.offsets, s.offsets[len(s.offsets)-1]+int64(len(b)))
	return nil
}

func (s *spool) finish(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.err = err
	s.notify()
}

func (s *spool) notify() {
	close(s.changed)
	s.changed = make(chan struct{})
}

// await returns nil once reply i is there, or else how the call or ctx ended.
func (s *spool) await(ctx context.Context, i int) error {
	for {
		s.mu.Lock()
		count, err, changed := len(s.memory)+len(s.offsets)-1, s.err, s.changed
		s.mu.Unlock()
		if i < count {
			return nil
		}
		if err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return status.FromContextError(ctx.Err()).Err()
		}
	}
}

// wait waits for the end of the call and returns its error.
func (s *spool) wait() error {
	for i := 0; ; i++ {
		if err := s.await(context.Background(), i); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// read waits for reply i and decodes it. After the last one it returns io.EOF.
func (s *spool) read(ctx context.Context, i int, reply proto.Message) error {
	if err := s.await(ctx, i); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if i < len(s.memory) {
		return proto.Unmarshal(s.memory[i], reply)
	}
	i -= len(s.memory)
	b := make([]byte, s.offsets[i+1]-s.offsets[i])
	if _, err := s.file.ReadAt(b, s.offsets[i]); err != nil {
		return err
	}
	return proto.Unmarshal(b, reply)
}

// weight is what it costs to keep the spool, in bytes of memory. A file or a
// call in progress counts too, so that few of those are kept.
func (s *spool) weight() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	weight := 1<<10 + s.size
	if s.file != nil || s.err == nil {
		weight += spoolMemory + int(s.offsets[len(s.offsets)-1]/64)
	}
	return weight
}
