package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	exporter "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/sdk/metric"

	"github.com/spandrel/spandrel/pgwire"
)

const pingTimeout = 20 * time.Second

// A monitor serves readiness and metrics over HTTP.
type monitor struct {
	// ready is nil while the server starts or drains.
	ready  atomic.Pointer[pgwire.Server]
	addr   net.Addr
	meters *metric.MeterProvider
	server *http.Server
}

func (m *monitor) start(address string, log *slog.Logger) error {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	reader, err := exporter.New(exporter.WithRegisterer(registry))
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		server := m.ready.Load()
		if server == nil {
			http.Error(w, "starting or draining", http.StatusServiceUnavailable)
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), pingTimeout)
		defer cancel()
		if err := server.Ping(ctx); err != nil {
			// The cause goes only to the log, because anyone may ask here.
			log.Warn("not ready", "error", err)
			http.Error(w, "Spanner does not answer", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ready")
	})
	m.addr, m.meters = listener.Addr(), metric.NewMeterProvider(metric.WithReader(reader))
	m.server = &http.Server{Handler: mux, ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute}
	go func() {
		if err := m.server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("the HTTP server stopped", "error", err)
		}
	}()
	return nil
}

func (m *monitor) close() error {
	return errors.Join(m.server.Close(), m.meters.Shutdown(context.Background()))
}
