// When the program last wrote each key. Other members may cache a key before this one learns that it is hot, so a
// write in between is announced afterwards.

package keyheat

import (
	"hash/maphash"
	"sync/atomic"
	"time"
)

const clockError = 2 * time.Millisecond

var writeSeed = maphash.MakeSeed()

// recentWrites holds no names. Keys share slots, so a collision can cause an extra invalidation but never a missed one.
type recentWrites struct {
	times  [1 << 15]atomic.Int64
	hasAny atomic.Bool
}

func (w *recentWrites) slot(name string) *atomic.Int64 {
	return &w.times[maphash.String(writeSeed, name)%uint64(len(w.times))]
}

func (w *recentWrites) add(name string, at time.Duration) {
	if !w.hasAny.Load() {
		w.hasAny.Store(true)
	}
	slot := w.slot(name)
	for known := slot.Load(); known < int64(at) && !slot.CompareAndSwap(known, int64(at)); {
		known = slot.Load()
	}
}

func (w *recentWrites) hasSince(name string, since time.Duration) bool {
	latest := time.Duration(w.slot(name).Load())
	return latest != 0 && latest >= since-clockError
}
