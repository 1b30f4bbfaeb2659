// The Go side of bench/libraries.py, which describes the modes and the output.
package main

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"
	"golang.org/x/sys/unix"

	"keyheat"
)

const (
	keys    = 1_000_000
	saleKey = "product:sale"
)

var ctx = context.Background()

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func monotonic() int64 {
	var now unix.Timespec
	must(0, unix.ClockGettime(unix.CLOCK_MONOTONIC, &now))
	return now.Nano()
}

type shop struct {
	price   func() string
	product func(key string) string
}

func withGoRedis(client *redis.Client) shop {
	return shop{
		func() string { return must(client.HGet(ctx, saleKey, "price").Result()) },
		func(key string) string { return must(client.Get(ctx, key).Result()) },
	}
}

func withRueidis(address string) shop {
	client := must(rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{address}}))
	read := func(command rueidis.Cacheable) string {
		return must(client.DoCache(ctx, command, time.Minute).ToString())
	}
	return shop{
		func() string { return read(client.B().Hget().Key(saleKey).Field("price").Cache()) },
		func(key string) string { return read(client.B().Get().Key(key).Cache()) },
	}
}

func (s shop) sell(seconds int) (lastRead map[string]int64) {
	lastRead = map[string]int64{}
	start := time.Now()
	for turn := range seconds * 500 {
		time.Sleep(time.Until(start.Add(time.Duration(turn) * 2 * time.Millisecond)))
		for range 20 {
			began := monotonic()
			lastRead[s.price()] = began
			s.product("product:" + strconv.Itoa(int(math.Pow(keys, rand.Float64()))))
		}
	}
	return lastRead
}

func compareColdReads(clients [2]*redis.Client, reads int) {
	var times [2][]time.Duration
	for read := range 2 * reads {
		key, which := "product:"+strconv.Itoa(rand.IntN(keys)), (read+read/2)%2
		began := time.Now()
		must(clients[which].Get(ctx, key).Result())
		times[which] = append(times[which], time.Since(began))
	}
	median := func(all []time.Duration) int64 {
		return slices.Sorted(slices.Values(all[reads/2:]))[reads/4].Nanoseconds()
	}
	fmt.Println(median(times[0]), median(times[1]))
}

func main() {
	mode, address, amount := os.Args[1], "127.0.0.1:"+os.Args[3], must(strconv.Atoi(os.Args[4]))
	plain := redis.NewClient(&redis.Options{Addr: address})
	store := withGoRedis(plain)
	if mode == "tracking" {
		store = withRueidis(address)
	} else if mode != "plain" {
		hooked := plain.WithTimeout(time.Minute) // It shares the connection.
		hooked.AddHook(must(keyheat.New(keyheat.Options{URL: os.Args[2]})).Hook())
		if store = withGoRedis(hooked); mode == "cold" {
			compareColdReads([2]*redis.Client{plain.WithTimeout(time.Minute), hooked}, amount)
			return
		}
	}
	store.sell(4)
	fmt.Println("warm")
	lastRead := store.sell(amount)
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	fmt.Println(memory.HeapAlloc)
	_, _ = os.Stdin.Read(make([]byte, 1))
	runtime.KeepAlive(store)
	for price, began := range lastRead {
		fmt.Println(price, began)
	}
}
