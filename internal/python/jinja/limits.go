package jinja

import (
	"runtime"
	"runtime/metrics"
	"time"
)

// Limits on one rendering, so that a runaway template ends in an error.
const (
	maxText    = 64 << 20 // bytes in one text
	maxItems   = 1 << 20  // items in one list
	maxSteps   = 20_000_000
	maxParts   = 5_000_000       // in one value, counting a list each time that it is held
	maxDepth   = 5000            // expressions and statements being evaluated inside one another
	maxNesting = 200             // levels of brackets or tags in a template, or of lists and maps in a value
	maxMemory  = 256 << 20       // bytes held at one time
	maxTime    = 6 * time.Second // of the processor
)

func limitText(size int) {
	if size > maxText || size < 0 {
		panic(failf("text grows past the limit of %d MiB", maxText>>20))
	}
}

func limitItems(count int) {
	if count > maxItems || count < 0 {
		panic(failf("a list grows past the limit of %d items", maxItems))
	}
}

// walk bounds a walk through a value, which may hold itself, or one list many times over. The zero walk is at the top.
type walk struct {
	depth  int
	visits *int
}

func (w walk) deeper() walk {
	if w.visits == nil {
		w.visits = new(int)
	}
	*w.visits++
	if w.depth >= maxNesting || *w.visits > maxParts {
		panic(failf("a value holds itself, or is past the limit of %d levels or %d parts", maxNesting, maxParts))
	}
	return walk{w.depth + 1, w.visits}
}

// pass counts a long text as many parts.
func (w walk) pass(v value) {
	if w.visits != nil {
		*w.visits += len(text(v)) >> 10
	}
}

func (r *run) spend(steps int) {
	r.steps += steps
	if r.steps >= r.nextCheck {
		r.checkLimits()
	}
}

// meter is what a rendering has used. Memory and time are those of the process, counted from the first reading.
type meter struct {
	steps, nextCheck int
	lastReading      time.Time
	first            *reading
}

type reading struct {
	at     time.Time
	memory int64
	time   time.Duration
}

func takeReading() *reading {
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(heap)
	return &reading{time.Now(), int64(heap[0].Value.Uint64()), processorTime()}
}

func (m *meter) checkLimits() {
	if m.steps > maxSteps {
		panic(failf("the template runs past the limit of %d steps", maxSteps))
	}
	m.nextCheck = m.steps + 64
	if m.lastReading.IsZero() {
		m.lastReading = time.Now()
	}
	if time.Since(m.lastReading) < 2*time.Millisecond {
		return
	}
	now := takeReading()
	if m.first == nil {
		m.first = now
	}
	m.first.memory = min(m.first.memory, now.memory) // The first reading may have counted garbage.
	if now.memory-m.first.memory > maxMemory {
		runtime.GC() // Only what is still held counts.
		now = takeReading()
	}
	if now.memory-m.first.memory > maxMemory {
		panic(failf("the template's values grow past the limit of %d MiB in all", maxMemory>>20))
	}
	// The clock must agree, since other work in the process takes processor time too.
	if now.time-m.first.time > maxTime && now.at.Sub(m.first.at) > maxTime/2 {
		panic(failf("the template runs past the limit of %v", maxTime))
	}
	m.lastReading = now.at
}

// weigh charges for a value that was just made, by its size.
func (r *run) weigh(v value) value {
	switch v := v.(type) {
	case str:
		limitText(len(v))
		r.spend(len(v) >> 8)
	case *list:
		limitItems(len(v.items))
		r.spend(len(v.items) >> 6)
	case *dict:
		r.spend(len(v.keys) >> 6)
	}
	return v
}
