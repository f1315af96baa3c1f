// Orders is a small HTTP service that sells stock and never sells an order twice.
//
//	go run ./examples/orders [-listen 127.0.0.1:8080] [DSN]
//	curl -X PUT localhost:8080/stock/mug -d '{"quantity": 5}'
//	curl -X PUT localhost:8080/orders/first -d '{"item": "mug", "quantity": 2}'
//	curl 'localhost:8080/orders?after=&limit=10'
//
// Without a DSN it starts an emulator. The database is of the GoogleSQL dialect.
package main

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"log"
	"net/http"
	"os"
	"os/signal"
	"time"

	"github.com/spandrel/spandrel/spandreltest"
)

func main() {
	listen := flag.String("listen", "127.0.0.1:8080", "address to serve on")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := serve(ctx, *listen, flag.Arg(0))
	if stop(); !errors.Is(err, http.ErrServerClosed) {
		log.Fatal(err)
	}
}

func serve(ctx context.Context, listen, dsn string) error {
	if dsn == "" {
		emulator, err := spandreltest.StartEmulator(ctx)
		if err != nil {
			return err
		}
		defer emulator.Close()
		dsn = emulator.Addr + "/projects/demo/instances/demo/databases/orders?auto_config_emulator=true"
	}
	db, err := sql.Open("spandrel", dsn)
	if err != nil {
		return err
	}
	defer db.Close()
	if err := migrate(ctx, db); err != nil {
		return err
	}
	server := &http.Server{Addr: listen, Handler: routes(store{db}), ReadTimeout: 10 * time.Second}
	context.AfterFunc(ctx, func() { server.Close() })
	log.Print("serving on ", listen)
	return server.ListenAndServe()
}
