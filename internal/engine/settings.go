package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"cloud.google.com/go/spanner/apiv1/spannerpb"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/errmap"
)

// Settings say how to run a statement or a transaction.
type Settings struct {
	dsn.Settings
	// OwnTimeout says that StatementTimeout is not the DSN's, so that it cuts
	// long work too.
	OwnTimeout bool

	// Only a context carries the rest.
	Mode        spannerpb.ExecuteSqlRequest_QueryMode
	AtLeastOnce bool
	Report      *Report
	Rerun       *Rerun
}

// A Report receives what Spanner says of a call apart from its rows.
type Report struct {
	CommitTimestamp time.Time
	MutationCount   int64
	ReadTimestamp   time.Time
	Stats           *spannerpb.ResultSetStats
	Counts          []int64
	Operation       string
}

// Set changes the setting that a DSN key names.
func (s *Settings) Set(key, text string) error {
	err := s.Settings.Set(key, text)
	if err == nil && dsn.Canonical(key) == "statement_timeout" {
		s.OwnTimeout = true
	}
	return settingError(err)
}

func (s *Settings) reset(key string, from *Settings) error {
	if dsn.Canonical(key) == "statement_timeout" {
		s.OwnTimeout = false
	}
	return settingError(s.Reset(key, &from.Settings))
}

func settingError(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, dsn.ErrUnknownKey):
		return errmap.New(errmap.ErrNotFound, "%w", err)
	}
	return errmap.New(errmap.ErrInvalid, "%w", err)
}

// An Option changes settings.
type Option = func(*Settings) error

type optionsKey struct{}

// With returns a context whose calls apply options, after those that ctx has.
func With(ctx context.Context, options ...Option) context.Context {
	return context.WithValue(ctx, optionsKey{}, slices.Concat(optionsOf(ctx), options))
}

func optionsOf(ctx context.Context) []Option {
	options, _ := ctx.Value(optionsKey{}).([]Option)
	return options
}

// with returns a changed copy of s, or s itself if there are no options.
func (s *Settings) with(options ...Option) (*Settings, error) {
	if len(options) == 0 {
		return s, nil
	}
	changed := new(*s)
	for _, option := range options {
		if err := option(changed); err != nil {
			return nil, err
		}
	}
	return changed, nil
}
