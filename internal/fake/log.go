package fake

import (
	"log/slog"
	"strings"
	"sync"
)

// A Log keeps what a client logs at level Info and above. The zero value is
// ready for use.
type Log struct {
	mu    sync.Mutex
	lines []string
}

// Logger returns a logger that writes to l.
func (l *Log) Logger() *slog.Logger { return slog.New(slog.NewTextHandler(l, nil)) }

// Write takes one record.
func (l *Log) Write(record []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lines = append(l.lines, string(record))
	return len(record), nil
}

// Find returns the records that contain text.
func (l *Log) Find(text string) (found []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, line := range l.lines {
		if strings.Contains(line, text) {
			found = append(found, line)
		}
	}
	return found
}
