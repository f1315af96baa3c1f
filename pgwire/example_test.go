package pgwire_test

import (
	"context"
	"log"
	"net"
	"os"
	"os/signal"
	"time"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/pgwire"
)

func Example() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	database, err := dsn.Parse("projects/P/instances/I/databases/D")
	if err != nil {
		log.Fatal(err)
	}
	server, err := pgwire.NewServer(ctx, pgwire.Config{Database: database})
	if err != nil {
		log.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:5432")
	if err != nil {
		log.Fatal(err)
	}
	go func() { log.Print(server.Serve(listener)) }()

	<-ctx.Done()
	deadline, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	if err := server.Shutdown(deadline); err != nil {
		log.Print(err)
	}
}
