// Package keyheat keeps a fleet's hot keys in a local cache, and drops a value when anyone writes its key.
//
//	fleet, err := keyheat.New(keyheat.Options{URL: "redis://store.internal:6379"})
//	...
//	defer fleet.Close()
//	rdb.AddHook(fleet.Hook())
//
// docs/libraries.md in keyheat's repository is the manual.
package keyheat

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

// Options configures a Fleet. Only URL is required.
type Options struct {
	// URL is the store, as redis://[USER[:PASSWORD]@]HOST[:PORT][/DB] or rediss://. For a cluster it is any node.
	// Without a password in it, that of the environment variable KEYHEAT_FLEET_PASSWORD is used.
	URL string
	// Fleet is the fleet's name, by default "default".
	Fleet string
	// TLSConfig is for rediss://. By default the system's authorities are trusted, and no certificate is shown.
	TLSConfig *tls.Config

	// MaxEntries bounds the number of cached values. The default is 50,000.
	MaxEntries int
	// MaxBytes bounds their size. The default is 64 MiB.
	MaxBytes int
	// Lifetime ends a value that nothing invalidates, after a random 60 to 100% of it. The default is 5 s.
	Lifetime time.Duration
	// LifetimeInDoubt takes its place while a write could go unseen. The default is 1 s.
	LifetimeInDoubt time.Duration

	// Logger hears when trouble with the store begins and ends. The default is slog.Default().
	Logger *slog.Logger
}

// Status describes a Fleet at one moment.
type Status struct {
	Joined         bool   // It is connected, and has the current hot set.
	InDoubt        bool   // Values get the shorter lifetime.
	Trouble        string // The current error with the store, if any.
	HotKeys        int
	Entries        int
	Bytes          int
	Hits           uint64
	DroppedReports uint64
}

// Fleet is a process's membership of a fleet. It is safe for concurrent use, and only Close waits for the store.
type Fleet struct {
	name    string
	outbox  *outbox
	cache   *cache
	member  *member
	loaders atomic.Int64 // How many loaders of GetOrLoad are running.
}

// New connects in the background. It fails only for bad options.
func New(options Options) (*Fleet, error) {
	address, err := parseAddress(options)
	if err != nil {
		return nil, err
	}
	if min(options.MaxEntries, options.MaxBytes) < 0 || min(options.Lifetime, options.LifetimeInDoubt) < 0 {
		return nil, errors.New("keyheat: limits and lifetimes must not be negative")
	}
	fleet := &Fleet{name: address.fleet, outbox: newOutbox()}
	fleet.cache = newCache(options, fleet.outbox)
	fleet.member = startMember(address, fleet.cache, fleet.outbox, cmp.Or(options.Logger, slog.Default()))
	return fleet, nil
}

// Close sends the last invalidations and leaves the fleet. Later reads go to their loaders or to Redis.
func (f *Fleet) Close() error {
	f.member.close()
	return nil
}

// Name is the fleet's name.
func (f *Fleet) Name() string { return f.name }

// loadingKey is the context key under which a loader's context has the name that it loads.
type loadingKey struct{}

// GetOrLoad returns the cached value, or else what load returns. The error redis.Nil means that the key does not
// exist, which is cached like a value. Any other error reaches only its own caller.
//
// Of the callers that miss one hot key together, one loads and the rest wait for it. One more tries for each
// LifetimeInDoubt that this takes. load must not call GetOrLoad for the same key.
func (f *Fleet) GetOrLoad(ctx context.Context, key string, load func(context.Context) (string, error)) (string, error) {
	hot := f.cache.hotKey(key)
	if cached := f.cache.get(hot, ""); cached != nil {
		return textOf(cached.reply)
	}
	counted := func() (reply, error) {
		f.loaders.Add(1)
		defer f.loaders.Add(-1)
		text, err := load(context.WithValue(ctx, loadingKey{}, key))
		f.outbox.countOwn(key, len(text), errors.Is(err, redis.Nil))
		return replyOf(text, err, len(text))
	}
	if hot == nil {
		loaded, err := counted()
		if err != nil {
			return "", err
		}
		return textOf(loaded)
	}
	loaded, err := f.cache.load(ctx, hot, "", func() (reply, error) {
		loaded, err := counted()
		if text, ok := loaded.value.(string); ok {
			// go-redis hands out a string's own memory as a slice of bytes.
			loaded.value = strings.Clone(text)
		}
		return loaded, err
	})
	if err != nil {
		return "", err
	}
	return textOf(loaded)
}

func textOf(loaded reply) (string, error) {
	if loaded.absent {
		return "", redis.Nil
	}
	return loaded.value.(string), nil
}

// isLoading reports whether ctx is that of GetOrLoad's loader for this key.
func (f *Fleet) isLoading(ctx context.Context, key string) bool {
	return f.loaders.Load() > 0 && ctx.Value(loadingKey{}) == key
}

// Lookup is the result of Get.
type Lookup struct {
	Hit    bool
	Exists bool   // On a hit: false if the key is cached as absent.
	Value  string // On a hit.
	Ticket Ticket // On a miss.
}

// Get is the first step of GetOrLoad. On a miss, read the value and hand it to SetIfHot with the ticket.
func (f *Fleet) Get(key string) Lookup {
	hot := f.cache.hotKey(key)
	if cached := f.cache.get(hot, ""); cached != nil {
		text, err := textOf(cached.reply)
		return Lookup{Hit: true, Exists: err == nil, Value: text}
	}
	f.outbox.countOwn(key, 0, false)
	return Lookup{Ticket: f.cache.ticket(hot)}
}

// SetIfHot caches a value and returns true if the key has been hot and unwritten since the ticket was taken.
func (f *Fleet) SetIfHot(key, value string, ticket Ticket) bool {
	return ticket.isFor(key) && f.cache.put("", reply{value: strings.Clone(value), size: len(value)}, ticket)
}

// SetAbsentIfHot is SetIfHot for a key that does not exist.
func (f *Fleet) SetAbsentIfHot(key string, ticket Ticket) bool {
	return ticket.isFor(key) && f.cache.put("", reply{absent: true}, ticket)
}

// Remove drops the key's values here at once, and asks every other member to. Call it after a write that did not
// go through the hook.
func (f *Fleet) Remove(key string) { f.cache.written(key) }

// IsHot reports whether the fleet has the key as hot.
func (f *Fleet) IsHot(key string) bool { return f.cache.hotKey(key) != nil }

// Count counts accesses of any string of up to 1,024 bytes. Reads through this package are counted without it.
func (f *Fleet) Count(key string, accesses int) {
	if accesses > 0 {
		f.outbox.reported.add(key, amounts{measureAccesses: int64(accesses)}, now())
	}
}

// Status reports the connection, any trouble, and the cache's size and hits.
func (f *Fleet) Status() Status {
	status := f.cache.status()
	status.Trouble = f.member.trouble()
	status.Joined = f.member.isJoined()
	status.DroppedReports = f.outbox.dropped.Load()
	return status
}

var started = time.Now()

// now is the monotonic clock.
func now() time.Duration { return time.Since(started) }
