// The go-redis hook: it answers plain reads of hot keys from the cache, and announces writes.

package keyheat

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
)

// Hook returns a hook for the AddHook method of a go-redis client. It caches plain reads, such as GET and HGETALL,
// of the hot keys that a rule or a pin covers. Pipelines, transactions, scripts and a client's Conn always go to
// Redis. Clients never share a cached value, even if they share a hook.
//
// On a ClusterClient or a Ring, AddHook lists the nodes, which can take one round trip.
func (f *Fleet) Hook() redis.Hook { return &hook{fleet: f} }

type hook struct {
	fleet *Fleet
	// The hook of a cluster's node sees the writes that bypass the cluster's own hooks, and does nothing else.
	isForNode bool
}

var clientCount atomic.Uint64

// client is what the hook knows of one go-redis client.
type client struct {
	*hook
	next       redis.ProcessHook
	scope      string // It begins each view, and alone it is that of a plain GET.
	isStateful atomic.Bool
}

func (h *hook) DialHook(next redis.DialHook) redis.DialHook { return next }

// ProcessHook is called for each client, and again for each Tx and Conn that inherits its hooks.
func (h *hook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	c := &client{hook: h, next: next, scope: strconv.FormatUint(clientCount.Add(1), 36) + "/"}
	c.isStateful.Store(h.isForNode || !isBuildingPooledClient())
	hookNodes(next, &hook{fleet: h.fleet, isForNode: true})
	return c.process
}

func (h *hook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		err := next(ctx, cmds)
		for _, cmd := range cmds {
			h.observe(ctx, cmd, kindOf(cmd), cmd.Err())
		}
		return err
	}
}

func (c *client) process(ctx context.Context, cmd redis.Cmder) error {
	kind := kindOf(cmd)
	if args := cmd.Args(); kind == kindCached && len(args) > 1 && !c.isStateful.Load() {
		if hot := c.fleet.cache.hotKey(argumentText(args[1])); hot != nil && !c.fleet.isLoading(ctx, hot.name) {
			return c.readHot(ctx, cmd, hot)
		}
	} else if kind == kindWatch || kind == kindStateful {
		c.isStateful.Store(true)
	}
	return c.forward(ctx, cmd, kind)
}

func (c *client) forward(ctx context.Context, cmd redis.Cmder, kind kind) error {
	err := c.next(ctx, cmd)
	c.observe(ctx, cmd, kind, err)
	return err
}

func (c *client) viewOf(cmd redis.Cmder, replies *replyType) (string, bool) {
	if replies == nil {
		return "", false
	}
	if replies == stringType && isGet(cmd.Args()) {
		return c.scope, true
	}
	view := append(append(append(make([]byte, 0, 64), c.scope...), replies.tag), cmd.Name()...)
	view, ok := appendView(view, cmd.Args()[2:])
	return string(view), ok
}

func (c *client) readHot(ctx context.Context, cmd redis.Cmder, hot *hotKey) error {
	replies := replyTypeOf(cmd)
	view, ok := c.viewOf(cmd, replies)
	if !ok {
		return c.forward(ctx, cmd, kindCached)
	}
	if cached := c.fleet.cache.get(hot, view); cached != nil {
		return answer(cmd, replies, cached.reply)
	}
	if !c.fleet.member.covers(hot) {
		return c.forward(ctx, cmd, kindCached)
	}
	loaded, err := c.fleet.cache.load(ctx, hot, view, func() (reply, error) {
		err := c.forward(ctx, cmd, kindCached)
		return replyOf(replies.take(cmd), err, replies.size(cmd))
	})
	if err != nil {
		cmd.SetErr(err)
		return err
	}
	return answer(cmd, replies, loaded)
}

func answer(cmd redis.Cmder, replies *replyType, cached reply) (err error) {
	replies.give(cmd, cached.value)
	if cached.absent {
		err = redis.Nil
	}
	cmd.SetErr(err)
	return err
}

// observe takes a command that has gone to Redis. A write that failed may still have run.
func (h *hook) observe(ctx context.Context, cmd redis.Cmder, kind kind, err error) {
	cache, outbox := h.fleet.cache, h.fleet.outbox
	switch {
	case kind.writes():
		kind.eachKey(cmd.Args(), cache.written)
	case kind == kindWatch:
		// Whatever client reads these keys next gets a value that is no older than the WATCH.
		kind.eachKey(cmd.Args(), cache.invalidate)
	case kind == kindFlush:
		cache.flush()
		outbox.queue(invalidations{flush: true})
	}
	if h.isForNode || outbox.isWatched.Load() {
		return
	}
	size := 0
	if replies := replyTypeOf(cmd); replies != nil && kind == kindCached && err == nil {
		size = replies.size(cmd)
	}
	kind.eachKey(cmd.Args(), func(key string) {
		if !h.fleet.isLoading(ctx, key) {
			outbox.countOwn(key, size, kind == kindCached && errors.Is(err, redis.Nil))
		}
	})
}
