// A cached read beside a bare look-up in Otter. bench/libraries.py pins the keys and runs it.
package bench

import (
	"context"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/maypok86/otter/v2"
	"github.com/redis/go-redis/v9"
	"golang.org/x/sys/unix"

	"keyheat"
)

const hotKeys = 1000

var value = strings.Repeat("x", 100)

// measure fills the cache, and then reads the keys in a random order.
func measure(b *testing.B, read func(key string) string) {
	var keys [4096]string
	for index := range keys {
		keys[index] = "product:" + strconv.Itoa(rand.IntN(hotKeys))
		read(keys[index])
	}
	before := cpuTime()
	for index := 0; b.Loop(); index++ {
		if len(read(keys[index%len(keys)])) != len(value) {
			b.Fatal("a wrong value")
		}
	}
	b.ReportMetric(float64(cpuTime()-before)/float64(b.N), "ns/op")
}

// cpuTime is that of the whole process, so it has the garbage collector's work and none of other processes' delays.
func cpuTime() int64 {
	var used unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &used)
	return used.Nano()
}

func measureOtter(b *testing.B, expiry otter.ExpiryCalculator[string, string]) {
	cache := otter.Must(&otter.Options[string, string]{MaximumSize: 50_000, ExpiryCalculator: expiry})
	for key := range hotKeys {
		cache.Set("product:"+strconv.Itoa(key), value)
	}
	measure(b, func(key string) string {
		found, _ := cache.GetIfPresent(key)
		return found
	})
}

func join(b *testing.B) *keyheat.Fleet {
	fleet, err := keyheat.New(keyheat.Options{URL: os.Getenv("STORE"), Lifetime: time.Hour, LifetimeInDoubt: time.Hour})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = fleet.Close() })
	for fleet.Status().HotKeys < hotKeys {
		time.Sleep(time.Millisecond)
	}
	return fleet
}

func BenchmarkBare(b *testing.B) { measureOtter(b, nil) }

func BenchmarkBareWithExpiry(b *testing.B) {
	measureOtter(b, otter.ExpiryWriting[string, string](time.Hour))
}

func BenchmarkGetOrLoad(b *testing.B) {
	fleet, ctx := join(b), context.Background()
	measure(b, func(key string) string {
		found, _ := fleet.GetOrLoad(ctx, key, func(context.Context) (string, error) { return value, nil })
		return found
	})
}

func measureClient(b *testing.B, hook redis.Hook) {
	client, ctx := redis.NewClient(&redis.Options{Addr: "127.0.0.1:" + os.Getenv("PORT")}), context.Background()
	defer client.Close()
	client.AddHook(hook)
	measure(b, func(key string) string { return client.Get(ctx, key).Val() })
}

func BenchmarkWrapped(b *testing.B) { measureClient(b, join(b).Hook()) }

// constant answers every command at once, which leaves what go-redis itself costs.
type constant struct{}

func (constant) DialHook(next redis.DialHook) redis.DialHook { return next }
func (constant) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}
func (constant) ProcessHook(redis.ProcessHook) redis.ProcessHook {
	return func(_ context.Context, cmd redis.Cmder) error {
		cmd.(*redis.StringCmd).SetVal(value)
		return nil
	}
}

func BenchmarkClientAlone(b *testing.B) { measureClient(b, constant{}) }
