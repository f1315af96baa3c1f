package telemetry

import (
	"context"
	"slices"
	"strconv"
	"sync/atomic"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/spandrel/spandrel/dsn"
)

// An Instrument is a metric that is read from a snapshot of type S.
type Instrument[S any] struct {
	Name, Unit, Description string
	// Total makes it a counter. Otherwise it is a gauge.
	Total bool
	Read  func(snapshot *S, emit Emit)
}

// Emit reports one value of an Instrument.
type Emit func(value int64, attributes ...attribute.KeyValue)

// connectors tells apart the connectors of one process that use one database.
var connectors atomic.Int64

// Observe registers instruments. They share one snapshot for each collection.
func Observe[S any](provider metric.MeterProvider, cfg dsn.Config, snapshot func() S, instruments []Instrument[S]) (metric.Registration, error) {
	meter := provider.Meter(scope)
	observables := make([]metric.Observable, len(instruments))
	for i, in := range instruments {
		var err error
		unit, description := metric.WithUnit(in.Unit), metric.WithDescription(in.Description)
		if in.Total {
			observables[i], err = meter.Int64ObservableCounter(in.Name, unit, description)
		} else {
			observables[i], err = meter.Int64ObservableGauge(in.Name, unit, description)
		}
		if err != nil {
			return nil, err
		}
	}
	common := []attribute.KeyValue{
		attribute.String("client_id", "spandrel-"+strconv.FormatInt(connectors.Add(1), 10)),
		attribute.String("instance_id", cfg.Instance),
		attribute.String("database", cfg.Database),
	}
	return meter.RegisterCallback(func(_ context.Context, observer metric.Observer) error {
		s := snapshot()
		for i, in := range instruments {
			in.Read(&s, func(value int64, attributes ...attribute.KeyValue) {
				observer.ObserveInt64(observables[i].(metric.Int64Observable), value, metric.WithAttributes(slices.Concat(common, attributes)...))
			})
		}
		return nil
	}, observables...)
}
