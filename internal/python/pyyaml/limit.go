package pyyaml

import (
	"errors"
	"io"
	"reflect"

	"gopkg.in/yaml.v3"

	"cfgdrive/internal/diag"
)

func tooManyValues(pos diag.Pos) *diag.Problem {
	return diag.Errorf(pos, "more than the limit of %d values", MaxValues)
}

var errTooMany = errors.New("too many values")

// A meteredText feeds yaml.v3, and stops it once it has made too many values. It has no
// count of those, so two are taken that are each too high, but seldom both: the signs that
// may start a value, which block text is full of too, and twice the tokens that it has parsed.
type meteredText struct {
	text    string
	decoder *yaml.Decoder
	done    int
	signs   int
	stopped bool
}

func (m *meteredText) Read(p []byte) (int, error) {
	if m.done == len(m.text) {
		return 0, io.EOF
	}
	if m.signs > MaxValues && 2*parserOf(m.decoder).FieldByName("parser").FieldByName("tokens_parsed").Int() > MaxValues {
		m.stopped = true
		return 0, errTooMany
	}
	n := copy(p, m.text[m.done:])
	for end := m.done + n; m.done < end; m.done++ {
		endsWord := m.done+1 == len(m.text) || m.text[m.done+1] <= ' '
		switch c := m.text[m.done]; {
		case c == ',' || c == '[' || c == '{' || c == '-' && endsWord:
			m.signs++
		case (c == ':' || c == '?') && endsWord:
			m.signs += 2
		}
	}
	return n, nil
}

func parserOf(decoder *yaml.Decoder) reflect.Value {
	return reflect.ValueOf(decoder).Elem().FieldByName("parser").Elem()
}
