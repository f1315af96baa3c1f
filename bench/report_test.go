package bench

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// A table prints Markdown, a row at a time. Its heading comes with the first row.
type table struct {
	heading []string
	silent  bool
}

func (r run) table(heading ...string) *table { return &table{heading: heading, silent: r.smoke()} }

func (t *table) row(cells ...string) {
	if t.silent {
		return
	}
	if t.heading != nil {
		fmt.Printf("\n| %s |\n|%s\n", strings.Join(t.heading, " | "), strings.Repeat("---|", len(t.heading)))
		t.heading = nil
	}
	fmt.Printf("| %s |\n", strings.Join(cells, " | "))
}

// commas writes 50000 as 50,000.
func commas(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", commas(n/1000), n%1000)
}

// round keeps about three digits.
func round(x float64) string {
	switch {
	case x >= 99.95:
		return commas(int(x + 0.5))
	case x >= 9.995:
		return fmt.Sprintf("%.1f", x)
	}
	return fmt.Sprintf("%.2f", x)
}

func duration(nanoseconds float64) string {
	if nanoseconds < float64(time.Millisecond) {
		return round(nanoseconds/float64(time.Microsecond)) + " µs"
	}
	return round(nanoseconds/float64(time.Millisecond)) + " ms"
}

func byteSize(n float64) string {
	if n < 1<<20 {
		return round(n/(1<<10)) + " KiB"
	}
	return round(n/(1<<20)) + " MiB"
}

func times(ratio float64) string { return round(ratio) + "x" }

// verdict states a target, and says so if it was missed.
func verdict(target string, met bool) string {
	if met {
		return target
	}
	return target + " **missed**"
}

func atLeast(ratio, target float64) string {
	return verdict(fmt.Sprintf("%gx", target), ratio >= target)
}
