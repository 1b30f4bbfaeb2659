// Finds out what a hook is being added to, which go-redis does not tell it. Both answers decide whether a program
// reads its own writes, and the conformance suite checks them against the oldest and newest go-redis supported.

package keyheat

import (
	"context"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"unsafe"

	"github.com/redis/go-redis/v9"
)

const goRedis = "github.com/redis/go-redis/v9."

// isBuildingPooledClient reports whether go-redis is building the hooks of a client with a pool, as opposed to those
// of a Tx or a Conn, whose one connection may have watched keys or selected a database.
func isBuildingPooledClient() bool {
	var callers [12]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(2, callers[:])])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		switch name, _ := strings.CutPrefix(frame.Function, goRedis); name {
		case "(*hooksMixin).AddHook", "(*Client).WithTimeout":
			return true
		case "(*Tx).init", "newConn":
			return false
		}
	}
	return false
}

type sharded interface {
	OnNewNode(func(*redis.Client))
	ForEachShard(context.Context, func(context.Context, *redis.Client) error) error
}

// shardedOwner returns the ClusterClient or Ring whose process method next is, or else nil. During AddHook the new
// hook is the innermost, so next is that method's value: a code pointer followed by the receiver.
func shardedOwner(next redis.ProcessHook) sharded {
	receiver := func() unsafe.Pointer { return (*(**[2]unsafe.Pointer)(unsafe.Pointer(&next)))[1] }
	switch runtime.FuncForPC(reflect.ValueOf(next).Pointer()).Name() {
	case goRedis + "(*ClusterClient).process-fm":
		return (*redis.ClusterClient)(receiver())
	case goRedis + "(*Ring).process-fm":
		return (*redis.Ring)(receiver())
	}
	return nil
}

// hookNodes adds a hook to each node of a ClusterClient or Ring, since Watch and ForEachMaster use the nodes directly.
func hookNodes(next redis.ProcessHook, nodeHook redis.Hook) {
	owner := shardedOwner(next)
	if owner == nil {
		return
	}
	var hooked sync.Map // By address.
	add := func(node *redis.Client) {
		if previous, _ := hooked.Swap(node.Options().Addr, node); previous != node {
			node.AddHook(nodeHook)
		}
	}
	owner.OnNewNode(add)
	ctx, cancel := context.WithTimeout(context.Background(), storeTimeout)
	defer cancel()
	// If this fails there are no nodes yet, and OnNewNode will have them all.
	_ = owner.ForEachShard(ctx, func(_ context.Context, node *redis.Client) error {
		add(node)
		return nil
	})
}
