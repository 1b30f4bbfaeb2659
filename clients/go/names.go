// Key names as the store has them, and the shard that each belongs to.

package keyheat

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"keyheat/internal/shared"
)

const (
	maxNameBytes  = 1024
	shardedBytes  = 256 // How much of an escaped name decides its shard.
	clusterSlots  = 16384
	homeShard     = 0
	storePrefix   = "keyheat:"
	maxFleetKeys  = 131072
	clusterShards = 16
)

var shardTags = [clusterShards]string{"10", "3", "61", "43", "11", "2", "60", "42", "12", "1", "63", "41", "13", "0", "62", "40"}

func shardTag(shard, shards int) string {
	if shards == 1 {
		return "all"
	}
	return shardTags[shard]
}

func shardOf(escaped string, shards int) int {
	if shards == 1 {
		return 0
	}
	return slotOf(escaped[:min(len(escaped), shardedBytes)]) / (clusterSlots / clusterShards)
}

// slotOf is the cluster specification's CRC-16 of a name or its hash tag.
func slotOf(name string) int {
	if _, rest, ok := strings.Cut(name, "{"); ok {
		if tag, _, ok := strings.Cut(rest, "}"); ok && tag != "" {
			name = tag
		}
	}
	var crc uint16
	for index := range len(name) {
		crc ^= uint16(name[index]) << 8
		for range 8 {
			crc = crc<<1 ^ crc>>15*0x1021
		}
	}
	return int(crc) % clusterSlots
}

// escape writes a backslash as two, and each byte of anything but a visible character as \xNN.
func escape(name string) string {
	if !strings.ContainsFunc(name, func(r rune) bool { return r < ' ' || r > '~' || r == '\\' }) {
		return name
	}
	var text strings.Builder
	for name != "" {
		r, size := utf8.DecodeRuneInString(name)
		switch {
		case r == '\\':
			text.WriteString(`\\`)
		case r == utf8.RuneError && size == 1, r&0xfffe == 0xfffe, unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp):
			size = 1
			fmt.Fprintf(&text, `\x%02x`, name[0])
		default:
			text.WriteString(name[:size])
		}
		name = name[size:]
	}
	return text.String()
}

var escapes = regexp.MustCompile(`\\\\|\\x[0-9a-fA-F]{2}`)

func unescape(escaped string) string {
	if !strings.Contains(escaped, `\`) {
		return escaped
	}
	return escapes.ReplaceAllStringFunc(escaped, func(code string) string {
		if code == `\\` {
			return `\`
		}
		value, _ := strconv.ParseUint(code[2:], 16, 8)
		return string([]byte{byte(value)})
	})
}

var sensitiveAnywhere, sensitiveRun, sensitiveNoise = sensitive("anywhere"), sensitive("run"), sensitive("noise")

func sensitive(kind string) *regexp.Regexp {
	return regexp.MustCompile(strings.Join(shared.Sensitive()[kind], "|"))
}

// isSensitive reports whether a name may hold a credential or a person.
func isSensitive(escaped string) bool {
	return sensitiveAnywhere.MatchString(escaped) ||
		slices.ContainsFunc(sensitiveRun.FindAllString(escaped, -1), sensitiveNoise.MatchString)
}
