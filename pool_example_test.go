package spandrel_test

import (
	"database/sql"
	"log"
	"log/slog"
	"os"

	"go.opentelemetry.io/otel"

	"github.com/spandrel/spandrel"
	"github.com/spandrel/spandrel/dsn"
)

func ExampleWithMeterProvider() {
	cfg := dsn.Config{Project: "shop", Instance: "main", Database: "orders", DynamicChannels: true}
	logger := slog.New(slog.NewJSONHandler(os.Stderr, nil))
	connector, err := spandrel.NewConnector(cfg,
		spandrel.WithLogger(logger),
		spandrel.WithMeterProvider(otel.GetMeterProvider()),
		spandrel.WithTracerProvider(otel.GetTracerProvider()))
	if err != nil {
		log.Fatal(err)
	}
	db := sql.OpenDB(connector)
	defer db.Close()
}
