// What a command does to which of its arguments.

package keyheat

import (
	"encoding"
	"fmt"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"keyheat/internal/shared"
)

// kind is one of those in internal/shared/commands.txt.
type kind uint8

const (
	kindWrite kind = iota // Of any command that is not listed.
	kindWriteTwo
	kindWriteAll
	kindWritePairs
	kindWriteStore
	kindScript
	kindCached
	kindRead
	kindReadAll
	kindFlush
	kindWatch
	kindStateful
	kindOther
)

var kinds = func() map[string]kind {
	byName, lines := map[string]kind{}, shared.Commands()
	for index, label := range strings.Fields(
		"write write_two write_all write_pairs write_store script cached read read_all flush watch stateful other") {
		for _, name := range strings.Fields(strings.Join(lines[label], " ")) {
			byName[name] = kind(index)
		}
	}
	return byName
}()

func kindOf(cmd redis.Cmder) kind {
	if isGet(cmd.Args()) {
		return kindCached
	}
	return kinds[cmd.Name()]
}

// isGet spares the commonest command the look-up of its name.
func isGet(args []any) bool { return len(args) == 2 && args[0] == "get" }

func (k kind) writes() bool { return k <= kindScript }

// eachKey calls use for the arguments that are keys, or may be. args begins with the command's name.
func (k kind) eachKey(args []any, use func(string)) {
	first, last, step := 1, len(args)-1, 1
	switch k {
	case kindWrite, kindCached, kindRead:
		last = min(last, 1)
	case kindWriteTwo:
		last = min(last, 2)
	case kindWritePairs:
		step = 2
	case kindScript:
		if first = 3; last >= first {
			keys, _ := strconv.Atoi(argumentText(args[2]))
			last = min(last, 2+keys)
		}
	case kindWriteStore:
		for index := 2; index < last; index++ {
			if word := argumentText(args[index]); strings.EqualFold(word, "store") || strings.EqualFold(word, "storedist") {
				use(argumentText(args[index+1]))
			}
		}
		return
	case kindFlush, kindStateful, kindOther:
		return
	}
	for index := first; index <= last; index += step {
		use(argumentText(args[index]))
	}
}

// argumentText is an argument as go-redis sends it, for the types that can name a key or a number of keys.
func argumentText(argument any) string {
	switch typed := argument.(type) {
	case string:
		return typed
	case []byte:
		return string(typed)
	case *string:
		if typed != nil {
			return *typed
		}
	case encoding.BinaryMarshaler:
		text, _ := typed.MarshalBinary()
		return string(text)
	}
	return fmt.Sprint(argument)
}

// appendView adds what tells a read from others of the same key. It fails for an argument that is not plain data.
func appendView(view []byte, args []any) ([]byte, bool) {
	for _, argument := range args {
		switch argument.(type) {
		case string, []byte, int, int64, uint64, float64:
			text := argumentText(argument)
			view = append(append(strconv.AppendInt(append(view, ' '), int64(len(text)), 10), ':'), text...)
		default:
			return nil, false
		}
	}
	return view, true
}
