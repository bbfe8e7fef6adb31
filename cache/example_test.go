package cache_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/perdure-dev/perdure/cache"
)

func Example() {
	prices := cache.NewKey[string, float64]("Price", 15*time.Minute)
	ctx := context.Background()
	c, err := cache.Open(cache.Config{}) // or with URL: "redis://localhost:6379"
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	fromDatabase := func(_ context.Context, product string) (float64, error) {
		fmt.Println("loading", product)
		return 2.5, nil
	}
	fmt.Println(prices.Load(ctx, c, "bread", fromDatabase))
	fmt.Println(prices.Load(ctx, c, "bread", fromDatabase))
	fmt.Println(prices.Remove(ctx, c, "bread"))
	fmt.Println(prices.Get(ctx, c, "bread"))
	// Output:
	// loading bread
	// 2.5 <nil>
	// 2.5 <nil>
	// <nil>
	// 0 false <nil>
}

func ExampleCache_Middleware() {
	soldOut := cache.NewKey[string, bool]("SoldOut", time.Minute)
	c, err := cache.Open(cache.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	shop := c.Middleware(func(c *cache.Cache, r *http.Request, _ []byte) (http.Handler, error) {
		if gone, _, err := soldOut.Get(r.Context(), c, r.URL.Path); !gone {
			return nil, err
		}
		return http.RedirectHandler("/sold-out", http.StatusFound), nil
	})(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusCreated) }))

	_ = soldOut.Set(context.Background(), c, "/cake", true)
	for _, path := range []string{"/bread", "/cake"} {
		reply := httptest.NewRecorder()
		shop.ServeHTTP(reply, httptest.NewRequest(http.MethodPost, path, nil))
		fmt.Println(path, reply.Code)
	}
	// Output:
	// /bread 201
	// /cake 302
}
