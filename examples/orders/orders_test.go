package main

import (
	"database/sql"
	"encoding/json/v2"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/spandreltest"
)

type shop struct {
	*spandreltest.Proxy
	http.Handler
}

// newShop has ten mugs.
func newShop(t *testing.T) shop {
	proxy := spandreltest.NewProxy(t, spandreltest.NewDatabase(t, dsn.GoogleSQL))
	db, err := sql.Open("spandrel", proxy.DSN())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	for range 2 {
		if err := migrate(t.Context(), db); err != nil {
			t.Fatal(err)
		}
	}
	s := shop{proxy, routes(store{db})}
	if reply := s.request("PUT", "/stock/mug", `{"quantity": 10}`); reply.Code != http.StatusOK {
		t.Fatal(reply.Body)
	}
	return s
}

func (s shop) request(method, target, body string) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	s.ServeHTTP(reply, httptest.NewRequest(method, target, strings.NewReader(body)))
	return reply
}

func (s shop) buy(id, item string, quantity int) int {
	return s.request("PUT", "/orders/"+id, fmt.Sprintf(`{"item": %q, "quantity": %d}`, item, quantity)).Code
}

func TestConcurrentCheckoutsSellEachMugOnceDespiteFaults(t *testing.T) {
	s := newShop(t)
	faults := s.InjectRandom(1, 0.2, spandreltest.LoseReply(), spandreltest.LoseRequest(), spandreltest.Abort())
	var buyers sync.WaitGroup
	var sold atomic.Int32
	for i := range 15 {
		buyers.Go(func() {
			switch status := s.buy(fmt.Sprint(i), "mug", 1); status {
			case http.StatusOK:
				sold.Add(1)
			case http.StatusGone:
			default:
				t.Errorf("order %d got status %d", i, status)
			}
		})
	}
	buyers.Wait()

	listed := 0
	for after := ""; ; {
		var page []order
		if err := json.UnmarshalRead(s.request("GET", "/orders?limit=3&after="+after, "").Body, &page); err != nil {
			t.Fatal(err)
		}
		if len(page) == 0 {
			break
		}
		listed, after = listed+len(page), page[len(page)-1].ID
	}
	if sold.Load() != 10 || listed != 10 || faults.Count() == 0 {
		t.Errorf("%d mugs were sold and %d orders listed, with %d faults", sold.Load(), listed, faults.Count())
	}
}

func TestAnOrderWhoseOutcomeIsUnknownCanBeSentAgain(t *testing.T) {
	s := newShop(t)
	s.Inject(spandreltest.DeleteSession().After(0).On("Commit"))
	for _, test := range []struct {
		id, item       string
		quantity, want int
	}{
		{"a", "mug", 6, http.StatusGatewayTimeout},
		{"a", "mug", 6, http.StatusConflict},
		{"b", "mug", 6, http.StatusGone},
		{"b", "hat", 1, http.StatusNotFound},
		{"b", "mug", 4, http.StatusOK},
	} {
		if got := s.buy(test.id, test.item, test.quantity); got != test.want {
			t.Errorf("%v got status %d", test, got)
		}
	}
}
