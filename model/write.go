package model

import (
	"io"
	"runtime"

	"cfgdrive/internal/pyyaml"
)

// Format is a way to print nodes.
type Format string

// The formats.
const (
	JSON Format = "json"
	YAML Format = "yaml"
)

// Write prints the node.
func (n *Node) Write(w io.Writer, format Format) error {
	_, err := w.Write(encode(make([]byte, 0, 256<<10), n.Tree(), format))
	return err
}

func encode(buffer []byte, tree *pyyaml.Node, format Format) []byte {
	if format == YAML {
		return tree.AppendDump(buffer)
	}
	return append(tree.AppendJSON(buffer, 0), '\n')
}

// WriteAll prints a map from each node's name to the node. It encodes a few at a time, on all cores.
func WriteAll(w io.Writer, nodes []*Node, format Format) error {
	if len(nodes) == 0 {
		_, err := io.WriteString(w, "{}\n")
		return err
	}
	texts := make([][]byte, 4*runtime.GOMAXPROCS(0))
	for start := 0; start < len(nodes); start += len(texts) {
		batch := nodes[start:min(start+len(texts), len(nodes))]
		inParallel(len(batch), func(i int) {
			texts[i] = encode(texts[i][:0], pyyaml.NewMap().Set(batch[i].Name, batch[i].Tree()), format)
		})
		for i, text := range texts[:len(batch)] {
			if format == JSON { // Each text is a map of one node, and the maps are joined.
				if start+i > 0 {
					text[0] = ','
				}
				if start+i < len(nodes)-1 {
					text = text[:len(text)-len("\n}\n")]
				}
			}
			if _, err := w.Write(text); err != nil {
				return err
			}
		}
	}
	return nil
}
