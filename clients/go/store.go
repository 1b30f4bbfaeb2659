// Runs the script on the right node for each shard of a store.

package keyheat

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"time"

	"keyheat/internal/shared"
)

const (
	storeFormat = 1
	minPause    = 100 * time.Millisecond
)

type request map[string]any

type position struct{ Epoch, Seq float64 }

type shardStatus struct {
	position
	Now                  float64
	RulesVersion         float64 `json:"rules_version"`
	RulesSetAt           float64 `json:"rules_set_at"`
	Doubt, Watched, Full bool
	Dropped              float64

	askedAt time.Duration
}

type failure struct {
	err     error
	retryAt time.Duration
}

// failureSince backs off for as long as the attempt took, so that a slow node cannot keep delaying the others.
func failureSince(triedAt time.Duration, err error) failure {
	return failure{err, now() + max(minPause, now()-triedAt)}
}

// store belongs to one goroutine. After any failure, MOVED included, it fetches the topology again.
type store struct {
	address  *address
	seeds    []node
	owners   []node // By shard.
	isKnown  bool
	lookUp   failure
	links    map[node]*link
	failures map[node]failure
}

func newStore(address *address) *store {
	return &store{address: address, seeds: []node{address.seed}, links: map[node]*link{}, failures: map[node]failure{}}
}

func (s *store) close() {
	for owner := range s.links {
		s.drop(owner)
	}
}

func (s *store) drop(owner node) {
	if link := s.links[owner]; link != nil {
		link.close()
		delete(s.links, owner)
	}
}

// use runs an exchange with a node, unless that has failed a moment ago.
func (s *store) use(owner node, exchange func(*link) error) error {
	triedAt := now()
	if failed := s.failures[owner]; triedAt < failed.retryAt {
		return failed.err
	}
	var err error
	connection := s.links[owner]
	if connection == nil {
		connection, err = s.address.connect(owner)
	}
	if err == nil {
		s.links[owner] = connection
		if err = exchange(connection); err == nil {
			return nil
		}
		err = fmt.Errorf("%s: %w", owner, err)
	}
	// A new connection loads the script again, and finds the new primary behind the same name.
	s.drop(owner)
	s.failures[owner], s.isKnown = failureSince(triedAt, err), false
	return err
}

// shards fails only if the topology has never been fetched.
func (s *store) shards() (int, error) {
	if triedAt := now(); !s.isKnown && triedAt >= s.lookUp.retryAt {
		err := s.use(s.seeds[0], s.fetchTopology)
		if s.isKnown, s.lookUp = err == nil, failureSince(triedAt, err); err != nil {
			if known := s.address.nodes.Load(); known != nil {
				s.remember(*known)
			}
			s.seeds = append(s.seeds[1:], s.seeds[0])
		}
	}
	if s.owners == nil {
		return 0, s.lookUp.err
	}
	return len(s.owners), nil
}

func (s *store) remember(nodes []node) {
	for _, found := range nodes {
		if !slices.Contains(s.seeds, found) {
			s.seeds = append(s.seeds, found)
		}
	}
}

func (s *store) fetchTopology(seed *link) error {
	ctx, asked := context.Background(), s.seeds[0]
	info, err := seed.Info(ctx, "cluster").Result()
	if err != nil {
		return err
	}
	owners, seeds := []node{asked}, []node{asked, s.address.seed}
	if strings.Contains(info, "cluster_enabled:1") {
		ranges, err := seed.ClusterSlots(ctx).Result()
		if err != nil {
			return err
		}
		owners = make([]node, clusterShards)
		for _, slots := range ranges {
			for rank, about := range slots.Nodes {
				host, port, _ := net.SplitHostPort(about.Addr)
				if host == "" || host == "?" {
					host = asked.host // A node that does not know its own address is the one that was asked.
				}
				found := node{host, port, about.NetworkingMetadata["hostname"]}
				seeds = append(seeds, found)
				for shard, tag := range shardTags {
					if slot := slotOf(tag); rank == 0 && slots.Start <= slot && slot <= slots.End {
						owners[shard] = found
					}
				}
			}
		}
	}
	s.owners, s.seeds = owners, nil
	s.remember(seeds)
	s.address.nodes.Store(&seeds)
	maps.DeleteFunc(s.failures, func(_ node, failed failure) bool { return failed.retryAt < now() })
	for linked := range s.links {
		if !slices.Contains(owners, linked) {
			s.drop(linked)
		}
	}
	return nil
}

func (s *store) owner(shard int) (node, error) {
	shards, err := s.shards()
	if err != nil {
		return node{}, err
	}
	if shard >= shards || s.owners[shard] == (node{}) {
		s.isKnown = false
		return node{}, fmt.Errorf("the cluster at %s has slots that no node serves; see `redis-cli --cluster check`", s.address.seed)
	}
	return s.owners[shard], nil
}

// ask runs an operation of the script, and decodes its result into reply.
func (s *store) ask(shard int, operation string, fields request, reply any) error {
	owner, err := s.owner(shard)
	if err != nil {
		return err
	}
	return s.use(owner, func(link *link) (err error) {
		ctx := context.Background()
		if link.scriptHash == "" {
			if link.scriptHash, err = link.ScriptLoad(ctx, shared.Script).Result(); err != nil {
				return err
			}
		}
		whole := request{"format": storeFormat, "db": s.address.database, "op": operation, "sent": now().Milliseconds()}
		maps.Copy(whole, fields)
		body, err := json.Marshal(whole)
		if err != nil {
			return err
		}
		key := storePrefix + s.address.fleet + ":{" + shardTag(shard, len(s.owners)) + "}"
		pipeline := link.Pipeline()
		// Each time, for agents that are younger than the connection.
		pipeline.ClientSetName(ctx, clientName)
		call := pipeline.EvalSha(ctx, link.scriptHash, []string{key}, body)
		_, failed := pipeline.Exec(ctx)
		text, err := call.Text()
		if err != nil {
			return cmp.Or(call.Err(), failed, err)
		}
		return json.Unmarshal([]byte(text), reply)
	})
}
