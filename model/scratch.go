package model

import (
	"sync"

	"cfgdrive/internal/python/pyyaml"
)

// scratch is the memory that evaluating one node takes. No result points into it, so the next node can have it.
type scratch struct {
	settled map[*value]*value // nil while in progress
	results map[*value]result // of containers that are referred to; zero while in progress
	values  arena[value]
	items   arena[*value]
	indexes []map[string]int32
	indexed int // how many of those are in use
}

var scratches = sync.Pool{New: func() any {
	return &scratch{settled: make(map[*value]*value, 512), results: map[*value]result{}}
}}

func (s *scratch) release() {
	clear(s.settled)
	clear(s.results)
	for _, index := range s.indexes[:s.indexed] {
		clear(index)
	}
	s.values.used, s.items.used, s.indexed = 0, 0, 0
	scratches.Put(s)
}

func (s *scratch) newValue(v value) *value {
	place := &s.values.take(1)[0]
	*place = v
	return place
}

func (s *scratch) newScalar(n *pyyaml.Node) *value {
	return s.newValue(value{source: n, result: result{node: n, size: valueSize + len(n.Text)}})
}

// newContainer makes an empty list, dict or stack with room for size items.
func (s *scratch) newContainer(kind kind, parent *value, key *pyyaml.Node, size int) *value {
	v := s.newValue(value{kind: kind, parent: parent, key: key, items: s.items.take(size)[:0]})
	if kind == dict && size > indexedAbove {
		if s.indexed == len(s.indexes) {
			s.indexes = append(s.indexes, make(map[string]int32, size/2))
		}
		v.index = s.indexes[s.indexed]
		s.indexed++
	}
	return v
}

// An arena hands out pieces of one block. When that is used up it starts a larger one.
type arena[Item any] struct {
	block []Item
	used  int
}

func (a *arena[Item]) take(n int) []Item {
	if a.used+n > len(a.block) {
		a.block, a.used = make([]Item, max(n, 2*len(a.block), 16)), 0
	}
	a.used += n
	return a.block[a.used-n : a.used : a.used]
}
