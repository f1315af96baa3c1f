package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spandrel/spandrel/internal/emulator"
	"github.com/spandrel/spandrel/pgwire"
)

// serve runs until ctx ends, and then drains.
func serve(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	o, err := parseServe(args, stdout)
	if err != nil {
		return err
	}
	log := slog.New(slog.NewTextHandler(stderr, nil))
	o.server.Logger = log

	// Clients that come early wait in the listener's queue.
	listener, err := net.Listen(o.listen.Network(), o.listen.String())
	if err != nil {
		return err
	}
	defer listener.Close()

	status := new(monitor)
	if o.http != "" {
		if err := status.start(o.http, log); err != nil {
			return err
		}
		defer status.close()
		o.server.MeterProvider = status.meters
		fmt.Fprintf(stdout, "Readiness and metrics are at http://%s/readyz and /metrics.\n", status.addr)
	}
	database := &o.server.Database
	if o.emulator {
		e, err := emulator.Start(ctx)
		if err != nil {
			return err
		}
		defer e.Close()
		database.Endpoint, database.UsePlainText, database.AutoConfigEmulator = e.Addr, true, true
	}
	server, err := pgwire.NewServer(ctx, o.server)
	if err != nil {
		return err
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	status.ready.Store(server)
	fmt.Fprintf(stdout, "Serving %s on %s. Connect with:\n\n  %s\n\n", database.DatabasePath(), listener.Addr(), psqlLine(listener.Addr(), database.Database))

	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	status.ready.Store(nil)
	log.Info("draining", "timeout", o.drain)
	deadline, cancel := context.WithTimeout(context.WithoutCancel(ctx), o.drain)
	defer cancel()
	closing := server.Shutdown(deadline)
	if errors.Is(closing, context.DeadlineExceeded) {
		closing = fmt.Errorf("clients were still at work after %s (--drain-timeout), and were disconnected", o.drain)
	}
	return errors.Join(err, closing)
}

func psqlLine(addr net.Addr, database string) string {
	host, port, _ := strings.Cut(addr.String(), socketPrefix)
	switch addr := addr.(type) {
	case *net.TCPAddr:
		if host, port = addr.IP.String(), strconv.Itoa(addr.Port); addr.IP.IsUnspecified() {
			host = "localhost"
		}
	case *net.UnixAddr:
		host, _ = filepath.Abs(host) // psql takes only an absolute path for a folder.
	}
	return fmt.Sprintf("psql -h %s -p %s -d %s", host, port, database)
}
