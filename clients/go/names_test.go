package keyheat

import (
	"testing"
	"unicode/utf8"
)

func FuzzEscapedNamesAreTextAndComeBackWhole(f *testing.F) {
	for _, name := range []string{"", "plain", `\x41\`, "\xff\x00é\xc3", "\u202e\ufffd\U0001fffe"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if escaped := escape(name); !utf8.ValidString(escaped) || unescape(escaped) != name {
			t.Errorf("%q became %q and then %q", name, escaped, unescape(escaped))
		}
	})
}

func TestEachTagIsInItsOwnShard(t *testing.T) {
	for shard, tag := range shardTags {
		if got := shardOf("a{"+tag+"}b", clusterShards); got != shard {
			t.Errorf("tag %s is in shard %d, not %d", tag, got, shard)
		}
	}
}
