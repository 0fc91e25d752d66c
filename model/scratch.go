package model

import (
	"math/bits"
	"sync"

	"cfgdrive/internal/python/pyyaml"
)

// scratch is the memory that an evaluator works in. No lasting result points into it.
type scratch struct {
	settled map[*value]*value // nil while in progress
	results map[*value]result // of containers that are referred to; zero while in progress

	values  slab[value]
	items   slab[*value]
	indexes map[int]*indexes // by the bits in their size
	trees   slab[pyyaml.Node]
	pairs   slab[pyyaml.Pair]
}

// scratches keeps that memory for the next node. Without it, comparing two
// real models takes 30% more CPU time.
var scratches = sync.Pool{New: func() any {
	return &scratch{settled: make(map[*value]*value, 512), results: map[*value]result{}, indexes: map[int]*indexes{}}
}}

func (s *scratch) release() {
	clear(s.settled)
	clear(s.results)
	s.values.reset()
	s.items.reset()
	s.trees.reset()
	s.pairs.reset()
	for _, kept := range s.indexes {
		kept.used = 0
	}
	scratches.Put(s)
}

// container makes an empty list, dict or stack with room for size items. That of a nil scratch lasts.
func (s *scratch) container(kind kind, parent *value, key *pyyaml.Node, size int) *value {
	if s == nil {
		return &value{kind: kind, parent: parent, key: key, items: make([]*value, 0, size)}
	}
	v := &s.values.take(1)[0]
	v.kind, v.parent, v.key = kind, parent, key
	v.items = s.items.take(size)[:0]
	return v
}

type indexes struct {
	all  []map[string]int32
	used int
}

// index makes an empty index for up to size keys. That of a nil scratch lasts.
func (s *scratch) index(size int) map[string]int32 {
	if s == nil {
		return make(map[string]int32, size)
	}
	class := bits.Len(uint(size))
	if s.indexes[class] == nil {
		s.indexes[class] = &indexes{}
	}
	kept := s.indexes[class]
	if kept.used == len(kept.all) {
		kept.all = append(kept.all, make(map[string]int32, size))
	}
	index := kept.all[kept.used]
	kept.used++
	clear(index)
	return index
}

// A slab hands out parts of one array, and takes them all back at once.
type slab[Thing any] struct {
	all  []Thing
	used int
}

func (s *slab[Thing]) take(count int) []Thing {
	if s.used+count > len(s.all) {
		s.all = make([]Thing, max(count, 2*len(s.all), 64))
		s.used = 0
	}
	s.used += count
	return s.all[s.used-count : s.used : s.used]
}

func (s *slab[Thing]) reset() {
	clear(s.all[:s.used])
	s.used = 0
}
