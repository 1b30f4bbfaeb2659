// A member's copy of the fleet's rules: which keys they cover, and which counts the store should hear of.

package keyheat

import (
	"cmp"
	"encoding/json"
	"math"
	"strings"
)

// rulesVersion has the number -1 if the fleet has no rules, and the store then applies the built-in limits.
type rulesVersion struct{ number, setAt float64 }

func (v rulesVersion) compare(other rulesVersion) int {
	return cmp.Or(cmp.Compare(v.number, other.number), cmp.Compare(v.setAt, other.setAt))
}

type matcher struct {
	Keys, Prefixes map[string]json.RawMessage
	Lengths        []int
}

func (m *matcher) matches(escaped string) bool {
	for _, length := range m.Lengths {
		if m.Prefixes[escaped[:min(length, len(escaped))]] != nil {
			return true
		}
	}
	return m.Keys[escaped] != nil
}

type rules struct {
	version        rulesVersion
	stored         request // As the store gave them, to be copied to a shard that lacks them.
	named, ignored matcher
	floors         [len(measureNames)]float64 // The least amount in a tick that makes a key busy.
}

func fetchRules(s *store, shard int) (*rules, error) {
	var stored struct {
		Version             float64
		SetAt               float64 `json:"set_at"`
		YAML, Limits, Files string
	}
	if err := s.ask(shard, "rules", request{}, &stored); err != nil {
		return nil, err
	}
	type limit struct{ Count float64 }
	var limits struct {
		Accesses, Bytes, Misses *limit
		Rules, Ignore           matcher
	}
	if err := json.Unmarshal([]byte(stored.Limits), &limits); err != nil {
		return nil, err
	}
	fetched := &rules{
		version: rulesVersion{stored.Version, stored.SetAt},
		stored: request{
			"version": stored.Version, "set_at": stored.SetAt, "yaml": stored.YAML, "limits": stored.Limits, "files": stored.Files,
		},
		named:   limits.Rules,
		ignored: limits.Ignore,
	}
	// As for an agent: a hundredth of the limit's rate, since as many members may share it, and a tenth for bytes.
	for measure, limit := range []*limit{limits.Accesses, limits.Bytes, limits.Misses} {
		switch {
		case limit == nil:
			fetched.floors[measure] = math.Inf(1)
		case measure == measureBytes:
			fetched.floors[measure] = limit.Count / 10 * tick.Seconds()
		case limit.Count < 200:
			fetched.floors[measure] = 1
		default:
			fetched.floors[measure] = max(2, math.Floor(limit.Count/100*tick.Seconds()))
		}
	}
	return fetched, nil
}

func (r *rules) covers(escaped string) bool {
	return r.named.matches(escaped) && !r.ignored.matches(escaped)
}

// selectOwn returns the part of a tick's count that is reported: the accesses of a key under a rule, and the
// measures by which a key is busy, unless its name is sensitive and under no rule.
func (r *rules) selectOwn(row count) (selected amounts) {
	for measure, amount := range row.amounts {
		if float64(amount) >= r.floors[measure] {
			selected[measure] = amount
		}
	}
	name := escape(row.name)
	if r.covers(name) {
		selected[measureAccesses] = row.amounts[measureAccesses]
	} else if selected != (amounts{}) && (strings.HasPrefix(name, storePrefix) || r.ignored.matches(name) || isSensitive(name)) {
		return amounts{}
	}
	return selected
}
