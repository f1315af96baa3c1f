package main

import (
	"context"
	"encoding/json/v2"
	"errors"
	"log"
	"net/http"
	"strconv"
	"time"

	"github.com/spandrel/spandrel/errmap"
)

const maxPage = 100

var errBadRequest = errors.New("bad request")

func routes(s store) http.Handler {
	mux := http.NewServeMux()
	handle := func(pattern string, h func(context.Context, http.ResponseWriter, *http.Request) error) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			ctx, cancel := context.WithTimeout(r.Context(), time.Minute)
			defer cancel()
			if err := h(ctx, w, r); err != nil {
				status, text := explain(err)
				http.Error(w, text, status)
			}
		})
	}
	handle("PUT /stock/{item}", func(ctx context.Context, _ http.ResponseWriter, r *http.Request) error {
		var o order
		if json.UnmarshalRead(r.Body, &o) != nil || o.Quantity < 0 {
			return errBadRequest
		}
		return s.restock(ctx, r.PathValue("item"), o.Quantity)
	})
	handle("PUT /orders/{id}", func(ctx context.Context, _ http.ResponseWriter, r *http.Request) error {
		var o order
		if json.UnmarshalRead(r.Body, &o) != nil || o.Quantity < 1 {
			return errBadRequest
		}
		o.ID = r.PathValue("id")
		return s.checkout(ctx, o)
	})
	handle("GET /orders", func(ctx context.Context, w http.ResponseWriter, r *http.Request) error {
		limit, err := strconv.Atoi(r.FormValue("limit"))
		if err != nil || limit < 1 || limit > maxPage {
			limit = maxPage
		}
		orders, err := s.page(ctx, r.FormValue("after"), limit)
		if err != nil {
			return err
		}
		return json.MarshalWrite(w, orders)
	})
	return http.MaxBytesHandler(mux, 1<<10)
}

func explain(err error) (status int, text string) {
	switch {
	case errors.Is(err, errBadRequest):
		return http.StatusBadRequest, "send JSON with a quantity"
	case errors.Is(err, errmap.ErrDuplicateKey):
		return http.StatusConflict, "this order has been placed"
	case errors.Is(err, errmap.ErrForeignKey):
		return http.StatusNotFound, "no such item"
	case errors.Is(err, errmap.ErrCheck):
		return http.StatusGone, "sold out"
	case errors.Is(err, errmap.ErrOutcomeUnknown):
		return http.StatusGatewayTimeout, "it may have been stored: send it again to find out"
	}
	log.Print(err)
	return http.StatusServiceUnavailable, "nothing was stored"
}
