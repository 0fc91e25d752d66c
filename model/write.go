package model

import (
	"io"
	"sync"

	"cfgdrive/internal/parallel"
	"cfgdrive/internal/python/pyyaml"
)

// Format is a way to print nodes.
type Format string

// The formats.
const (
	JSON Format = "json"
	YAML Format = "yaml"
)

// nodeSize is room for the text of a large node.
const nodeSize = 512 << 10

// Write prints the node.
func (n *Node) Write(w io.Writer, format Format) error {
	_, err := w.Write(encode(make([]byte, 0, nodeSize), n.Tree(), format))
	return err
}

func encode(buffer []byte, tree *pyyaml.Node, format Format) []byte {
	if format == YAML {
		return tree.AppendDump(buffer)
	}
	return append(tree.AppendJSON(buffer, 0), '\n')
}

// WriteAll prints a map from each node's name to the node. Each core encodes a node, then waits
// its turn to write. With one core encoding, the real model as YAML takes 28% longer.
func WriteAll(w io.Writer, nodes []*Node, format Format) (err error) {
	if len(nodes) == 0 {
		_, err = io.WriteString(w, "{}\n")
		return err
	}
	written := make([]sync.WaitGroup, len(nodes))
	for i := range written {
		written[i].Add(1)
	}
	spare := sync.Pool{New: func() any { return new(make([]byte, 0, nodeSize)) }}
	parallel.Each(len(nodes), func(i int) {
		defer written[i].Done()
		buffer := spare.Get().(*[]byte)
		defer spare.Put(buffer)
		*buffer = encode((*buffer)[:0], pyyaml.NewMap().Set(nodes[i].Name, nodes[i].Tree()), format)
		text := *buffer
		if format == JSON && i > 0 { // Each text is a map of one node, and the maps are joined.
			text[0] = ','
		}
		if format == JSON && i < len(nodes)-1 {
			text = text[:len(text)-len("\n}\n")]
		}
		if i > 0 {
			written[i-1].Wait()
		}
		if err == nil {
			_, err = w.Write(text)
		}
	})
	return err
}
