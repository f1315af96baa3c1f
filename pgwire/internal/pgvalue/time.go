package pgvalue

import (
	"bytes"
	"encoding/binary"
	"time"

	"github.com/spandrel/spandrel/internal/value"
	"github.com/spandrel/spandrel/internal/wire"
	"github.com/spandrel/spandrel/pgwire/internal/pgerr"
)

const (
	epoch         = 946684800 // PostgreSQL counts from the year 2000.
	secondsPerDay = 24 * 60 * 60
)

func encodeDate(b []byte, c wire.Cell, _ *Style) ([]byte, bool) {
	t, ok := value.ParseDate(c.Data)
	return binary.BigEndian.AppendUint32(b, uint32((t.Unix()-epoch)/secondsPerDay)), ok
}

func encodeTimestamp(b []byte, c wire.Cell, _ *Style) ([]byte, bool) {
	t, ok := value.ParseTimestamp(c.Data)
	return binary.BigEndian.AppendUint64(b, uint64(t.UnixMicro()-epoch*1e6)), ok
}

func encodeTimestampText(b []byte, c wire.Cell, s *Style) ([]byte, bool) {
	const seconds, micros = len(time.DateTime), len(time.DateTime + ".999999")
	if text := c.Data; s.Zone == time.UTC {
		if len(text) <= seconds || text[len(text)-1] != 'Z' {
			return b, false
		}
		b = append(append(append(b, text[:10]...), ' '), text[11:seconds]...)
		fraction := bytes.TrimRight(text[seconds:min(micros, len(text)-1)], "0.")
		return append(append(b, fraction...), "+00"...), true
	}
	t, ok := value.ParseTimestamp(c.Data)
	t = t.In(s.Zone)
	layout := "2006-01-02 15:04:05.999999-07"
	if _, offset := t.Zone(); offset%60 != 0 {
		layout = "2006-01-02 15:04:05.999999-07:00:00"
	} else if offset%3600 != 0 {
		layout = "2006-01-02 15:04:05.999999-07:00"
	}
	if t.Year() < 1 {
		return append(t.AddDate(1, 0, 0).AppendFormat(b, layout), " BC"...), ok
	}
	return t.AppendFormat(b, layout), ok
}

func errYears() error {
	return pgerr.New(pgerr.DatetimeOutOfRange, "date or timestamp out of range: Spanner holds the years 1 to 9999, and no infinity")
}

func appendTime(b []byte, t time.Time, layout string) ([]byte, error) {
	if t = t.UTC(); t.Year() < 1 || t.Year() > 9999 {
		return nil, errYears()
	}
	b, mark := wire.Open(b, wire.StringField)
	return wire.Close(t.AppendFormat(b, layout), mark), nil
}

func decodeDate(b, data []byte, _ *Style) ([]byte, error) {
	if len(data) != 4 {
		return nil, errBinary
	}
	days := int64(int32(binary.BigEndian.Uint32(data)))
	return appendTime(b, time.Unix(epoch+days*secondsPerDay, 0), time.DateOnly)
}

func decodeTimestamp(b, data []byte, _ *Style) ([]byte, error) {
	return decodeWallClock(b, data, &Style{Zone: time.UTC})
}

func decodeWallClock(b, data []byte, s *Style) ([]byte, error) {
	if len(data) != 8 {
		return nil, errBinary
	}
	micros := int64(binary.BigEndian.Uint64(data))
	return appendTime(b, instant(time.Unix(epoch+micros/1e6, micros%1e6*1e3), s.Zone), time.RFC3339Nano)
}

func decodeDateText(b, data []byte, s *Style) ([]byte, error) {
	if _, ok := value.ParseDate(data); ok {
		return wire.AppendString(b, data), nil
	}
	m, err := parseMoment(string(data), s)
	if err != nil {
		return nil, err
	}
	return appendTime(b, m.day, time.DateOnly)
}

func decodeTimestampText(b, data []byte, s *Style) ([]byte, error) {
	m, err := parseMoment(string(data), s)
	if err != nil {
		return nil, err
	}
	return appendTime(b, instant(m.day.Add(m.clock), m.zone), time.RFC3339Nano)
}

// instant returns the moment at which clocks in zone show what wall shows in
// UTC. Like PostgreSQL, it takes the later of two such moments, and reads a
// time that the clocks skipped by the offset from before.
func instant(wall time.Time, zone *time.Location) time.Time {
	if zone == time.UTC {
		return wall
	}
	offsetAt := func(t time.Time) time.Duration {
		_, offset := t.In(zone).Zone()
		return time.Duration(offset) * time.Second
	}
	if after := offsetAt(wall.Add(24 * time.Hour)); offsetAt(wall.Add(-after)) == after {
		return wall.Add(-after)
	}
	return wall.Add(-offsetAt(wall.Add(-24 * time.Hour)))
}
