// A shop that keeps its prices in Redis. Only main knows of keyheat.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/redis/go-redis/v9"

	"keyheat"
	"keyheat/keyheatprom"
)

func main() {
	listen := flag.String("listen", "127.0.0.1:8080", "the shop's own address")
	server := flag.String("redis", "127.0.0.1:6379", "the Redis that has the prices")
	store := flag.String("store", "redis://127.0.0.1:6379/1", "the fleet's store")
	flag.Parse()
	rdb := redis.NewClient(&redis.Options{Addr: *server})

	fleet, err := keyheat.New(keyheat.Options{URL: *store})
	if err != nil {
		log.Fatal(err)
	}
	rdb.AddHook(fleet.Hook())
	prometheus.MustRegister(keyheatprom.NewCollector(fleet))

	http.Handle("GET /metrics", promhttp.Handler())
	http.HandleFunc("GET /products/{id}", func(w http.ResponseWriter, r *http.Request) {
		price, err := rdb.Get(r.Context(), "product:"+r.PathValue("id")).Result()
		respond(w, price, err)
	})
	http.HandleFunc("PUT /products/{id}/{price}", func(w http.ResponseWriter, r *http.Request) {
		price := r.PathValue("price")
		respond(w, price, rdb.Set(r.Context(), "product:"+r.PathValue("id"), price, 0).Err())
	})
	log.Print(http.ListenAndServe(*listen, nil))
	_ = fleet.Close()
}

func respond(w http.ResponseWriter, price string, err error) {
	switch {
	case errors.Is(err, redis.Nil):
		http.Error(w, "no such product", http.StatusNotFound)
	case err != nil:
		http.Error(w, err.Error(), http.StatusBadGateway)
	default:
		w.Header().Set("Content-Type", "text/plain")
		fmt.Fprintln(w, price)
	}
}
