// Copies replies out of go-redis's commands and into them, so that no caller shares memory with the cache.

package keyheat

import (
	"maps"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
)

const elementBytes = 16 // What an element of a collection takes, besides its text.

// replyType handles one of go-redis's types of command.
type replyType struct {
	tag  byte
	size func(redis.Cmder) int
	take func(redis.Cmder) any
	give func(redis.Cmder, any)
}

func newReplyType[T any](tag byte, clone func(T) T, size func(T) int) *replyType {
	type holder interface {
		Val() T
		SetVal(T)
	}
	return &replyType{
		tag:  tag,
		size: func(cmd redis.Cmder) int { return size(cmd.(holder).Val()) },
		take: func(cmd redis.Cmder) any { return clone(cmd.(holder).Val()) },
		give: func(cmd redis.Cmder, value any) {
			typed, _ := value.(T)
			cmd.(holder).SetVal(clone(typed))
		},
	}
}

func scalarType[T any](tag byte) *replyType {
	return newReplyType(tag, func(value T) T { return value }, func(T) int { return elementBytes })
}

func sliceType[T any](tag byte, size func(T) int) *replyType {
	return newReplyType(tag, slices.Clone[[]T], func(values []T) (total int) {
		for _, value := range values {
			total += elementBytes + size(value)
		}
		return total
	})
}

func textSize(text string) int { return len(text) }

var (
	// StringCmd.Bytes hands out the string's own memory.
	stringType  = newReplyType('s', strings.Clone, textSize)
	intType     = scalarType[int64]('i')
	boolType    = scalarType[bool]('b')
	floatType   = scalarType[float64]('f')
	stringsType = sliceType('S', textSize)
	boolsType   = sliceType('B', func(bool) int { return 0 })
	floatsType  = sliceType('F', func(float64) int { return 0 })
	scoresType  = sliceType('Z', func(member redis.Z) int { return anySize(member.Member) })
	valuesType  = sliceType('V', anySize)
	anyType     = newReplyType('a', cloneAny, anySize)
	hashType    = newReplyType('h', maps.Clone[map[string]string], func(fields map[string]string) (total int) {
		for field, value := range fields {
			total += 2*elementBytes + len(field) + len(value)
		}
		return total
	})
)

// replyTypeOf returns nil for a type that is not cached.
func replyTypeOf(cmd redis.Cmder) *replyType {
	switch cmd.(type) {
	case *redis.StringCmd:
		return stringType
	case *redis.IntCmd:
		return intType
	case *redis.BoolCmd:
		return boolType
	case *redis.FloatCmd:
		return floatType
	case *redis.StringSliceCmd:
		return stringsType
	case *redis.BoolSliceCmd:
		return boolsType
	case *redis.FloatSliceCmd:
		return floatsType
	case *redis.ZSliceCmd:
		return scoresType
	case *redis.SliceCmd:
		return valuesType
	case *redis.MapStringStringCmd:
		return hashType
	case *redis.Cmd:
		return anyType
	}
	return nil
}

func cloneAny(value any) any {
	switch typed := value.(type) {
	case []any:
		elements := make([]any, len(typed))
		for index, element := range typed {
			elements[index] = cloneAny(element)
		}
		return elements
	case map[any]any:
		return maps.Clone(typed) // A hash's fields and values are strings.
	}
	return value
}

func anySize(value any) (total int) {
	switch typed := value.(type) {
	case string:
		return len(typed)
	case []any:
		for _, element := range typed {
			total += elementBytes + anySize(element)
		}
	case map[any]any:
		for field, element := range typed {
			total += 2*elementBytes + anySize(field) + anySize(element)
		}
	}
	return total
}
