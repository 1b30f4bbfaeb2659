// The commands for go-redis clients with the hook.

package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"keyheat"
)

type wrapped struct {
	redis.UniversalClient
	fleet *keyheat.Fleet
}

var (
	clients = map[string]wrapped{}
	hooks   = map[*keyheat.Fleet]redis.Hook{} // Clients share one, which is the harder case.
)

// bystander is a hook that another library adds afterwards.
type bystander struct{}

func (bystander) DialHook(next redis.DialHook) redis.DialHook { return next }
func (bystander) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error { return next(ctx, cmd) }
}
func (bystander) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func connect(fleet *keyheat.Fleet, kind, address string, database int) wrapped {
	var client redis.UniversalClient
	switch kind {
	case "cluster":
		client = redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{address}})
		client.Ping(ctx) // So that it has nodes before it has the hook.
	case "ring":
		client = redis.NewRing(&redis.RingOptions{Addrs: map[string]string{"only": address}, DB: database})
	default:
		client = redis.NewClient(&redis.Options{Addr: address, DB: database})
	}
	if hooks[fleet] == nil {
		hooks[fleet] = fleet.Hook()
	}
	client.AddHook(hooks[fleet])
	client.AddHook(bystander{})
	return wrapped{client, fleet}
}

func arguments(words []string) (all []any) {
	for _, word := range words {
		all = append(all, word)
	}
	return all
}

// do spoils each reply after it has read it, as a careless caller might.
func (c wrapped) do(words []string) (string, error) {
	switch words[0] {
	case "GET":
		value, err := c.Get(ctx, words[1]).Bytes()
		defer clear(value)
		return text(string(value), err)
	case "HGETALL":
		fields, err := c.HGetAll(ctx, words[1]).Result()
		defer clear(fields)
		return strings.Join(slices.Sorted(maps.Values(fields)), " "), err
	case "LRANGE":
		elements, err := c.LRange(ctx, words[1], int64(number(words[2])), int64(number(words[3]))).Result()
		defer clear(elements)
		return strings.Join(elements, " "), err
	}
	value, err := c.Do(ctx, arguments(words)...).Result()
	if elements, ok := value.([]any); ok {
		defer clear(elements)
	}
	return text(strings.Trim(fmt.Sprint(value), "[]"), err)
}

func queue(pipeline redis.Pipeliner, lines []string) (string, error) {
	for _, line := range lines {
		pipeline.Do(ctx, arguments(strings.Fields(line))...)
	}
	cmds, err := pipeline.Exec(ctx)
	if err != nil {
		return "", err
	}
	return fmt.Sprint(cmds[len(cmds)-1].(*redis.Cmd).Val()), nil
}

func (c wrapped) watch(key, value string) (seen string, err error) {
	err = c.Watch(ctx, func(tx *redis.Tx) error {
		seen = c.Get(ctx, key).Val() + " " + tx.Get(ctx, key).Val() + " " + tx.Get(ctx, key).Val()
		_, err := queue(tx.TxPipeline(), []string{"SET " + key + " " + value})
		return err
	}, key)
	return seen, err
}

func runWrapped(words []string) (string, error) {
	c := clients[words[1]]
	switch words[0] {
	case "connect":
		clients[words[1]] = connect(fleets[words[2]], words[3], "127.0.0.1:"+words[4], number(words[5]))
		return "", nil
	case "disconnect":
		return "", c.Close()
	case "do":
		return c.do(words[2:])
	case "pipeline":
		return queue(c.Pipeline(), words[2:])
	case "multi":
		return queue(c.TxPipeline(), words[2:])
	case "watch":
		return c.watch(words[2], words[3])
	case "nested":
		return text(c.fleet.GetOrLoad(ctx, words[2], func(ctx context.Context) (string, error) {
			return c.Get(ctx, words[2]).Result()
		}))
	case "select":
		conn := c.UniversalClient.(*redis.Client).Conn()
		defer conn.Close()
		defer conn.Select(ctx, 0)
		before := conn.Get(ctx, words[3]).Val()
		_, err := queue(conn.Pipeline(), []string{"SELECT " + words[2]})
		return before + " " + conn.Get(ctx, words[3]).Val(), err
	}
	return "", errors.New("no such command")
}
