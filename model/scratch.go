package model

import "sync"

// scratch is what an evaluator remembers of one node. No result points into it.
type scratch struct {
	settled map[*value]*value // nil while in progress
	results map[*value]result // of containers that are referred to; zero while in progress
}

// scratches keeps the maps at their grown size for the next node. Without it,
// rendering all nodes of the real model takes 15% more CPU time.
var scratches = sync.Pool{New: func() any {
	return &scratch{settled: make(map[*value]*value, 512), results: map[*value]result{}}
}}

func (s *scratch) release() {
	clear(s.settled)
	clear(s.results)
	scratches.Put(s)
}
