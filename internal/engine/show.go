package engine

import (
	"cmp"
	"context"
	"time"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/internal/value"
	"github.com/spandrel/spandrel/internal/wire"
)

func (c *Conn) show(ctx context.Context, key string) (*Rows, error) {
	t, cell := value.String, wire.Cell{Kind: wire.Null}
	switch dsn.Canonical(key) {
	case "commit_timestamp":
		if t = value.Timestamp; c.last.commit != nil {
			cell = timeCell(c.last.commit.GetCommitTimestamp().AsTime())
		}
	case "commit_response":
		if c.last.commit != nil {
			cell = textCell(protojson.MarshalOptions{UseProtoNames: true}.Format(c.last.commit))
		}
	case "read_timestamp":
		if t = value.Timestamp; !c.last.read.IsZero() {
			cell = timeCell(c.last.read)
		}
	case "last_ddl_operation_id":
		cell = textCell(c.last.operation)
	case "database_dialect":
		if cell = textCell("GOOGLE_STANDARD_SQL"); c.db.traits().dialect == dsn.PostgreSQL {
			cell = textCell("POSTGRESQL")
		}
	default:
		return c.showSetting(ctx, key)
	}
	return oneCell(key, t, cell), nil
}

func timeCell(t time.Time) wire.Cell { return textCell(t.UTC().Format(time.RFC3339Nano)) }

func (c *Conn) showSetting(ctx context.Context, key string) (*Rows, error) {
	s, err := c.settingsFor(ctx)
	if err != nil {
		return nil, err
	}
	config := c.db.config
	config.Settings = s.Settings
	config.IsolationLevel = cmp.Or(s.IsolationLevel, c.db.traits().isolation, spannerpb.TransactionOptions_SERIALIZABLE)
	config.Dialect = cmp.Or(s.Dialect, c.db.traits().dialect)
	shown, err := config.Show(key)
	switch {
	case err != nil:
		return nil, settingError(err)
	case shown.Kind == dsn.Bool && shown.Text == "true":
		return oneCell(key, value.Bool, wire.Cell{Kind: wire.True}), nil
	case shown.Kind == dsn.Bool:
		return oneCell(key, value.Bool, wire.Cell{Kind: wire.False}), nil
	case shown.Kind == dsn.Int:
		return oneCell(key, value.Int64, textCell(shown.Text)), nil
	}
	return oneCell(key, value.String, textCell(shown.Text)), nil
}
