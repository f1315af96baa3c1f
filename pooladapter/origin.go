package pooladapter

import (
	"fmt"
	"path"
	"runtime"
	"slices"
	"strings"
)

// An origin is the stack that took a lease. It holds raw program counters,
// because hardly any is ever reported.
type origin struct {
	depth int
	// The driver, database/sql and an ORM take up about 25 frames.
	pcs [32]uintptr
}

// capture must be called from watch.
func (o *origin) capture() { o.depth = runtime.Callers(3, o.pcs[:]) }

var plumbing = []string{
	"github.com/spandrel/spandrel.", "github.com/spandrel/spandrel/",
	"database/sql.", "gorm.io/", "github.com/jmoiron/sqlx.", "runtime.",
}

// frames returns the stack from the application's first frame on, or all of it
// if the application has none there.
func (o *origin) frames() []runtime.Frame {
	var all []runtime.Frame
	for frames, more := runtime.CallersFrames(o.pcs[:o.depth]), o.depth > 0; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		all = append(all, frame)
	}
	first := slices.IndexFunc(all, func(f runtime.Frame) bool {
		return strings.HasSuffix(f.File, "_test.go") ||
			!slices.ContainsFunc(plumbing, func(prefix string) bool { return strings.HasPrefix(f.Function, prefix) })
	})
	return all[max(first, 0):]
}

// place returns the application's line, as in "orders.go:88".
func (o *origin) place() string {
	frames := o.frames()
	if len(frames) == 0 {
		return "an unrecorded place"
	}
	return fmt.Sprintf("%s:%d", path.Base(frames[0].File), frames[0].Line)
}

func (o *origin) stack() string {
	var b strings.Builder
	for _, f := range o.frames() {
		fmt.Fprintf(&b, "%s\n\t%s:%d\n", f.Function, f.File, f.Line)
	}
	return b.String()
}
