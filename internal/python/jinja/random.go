package jinja

import (
	"crypto/rand"
	"crypto/sha512"
	"math/big"
	"math/bits"
	"slices"
)

// twister is Python's generator, MT19937. Roles seed it with a host's name to spread cron jobs, and expect the same minute each time.
type twister struct {
	state [twisterWords]uint32
	at    int
}

const twisterWords = 624

func newTwister(seed value) *twister {
	if seed == nil || is[none](seed) {
		seed = str(rand.Text())
	}
	number := new(big.Int)
	if s, ok := seed.(str); ok {
		sum := sha512.Sum512([]byte(s))
		number.SetBytes(append([]byte(s), sum[:]...))
	} else {
		number.Abs(big.NewInt(int64(toInt(seed))))
	}
	key := make([]uint32, max(1, (number.BitLen()+31)/32))
	for i, b := range slices.Backward(number.FillBytes(make([]byte, 4*len(key)))) {
		place := 4*len(key) - 1 - i
		key[place/4] |= uint32(b) << (place % 4 * 8)
	}
	t := &twister{}
	t.seed(key)
	return t
}

func (t *twister) seed(key []uint32) {
	s := &t.state
	spread := func(i int) uint32 { return s[i-1] ^ s[i-1]>>30 }
	s[0] = 19650218
	for i := 1; i < twisterWords; i++ {
		s[i] = 1812433253*spread(i) + uint32(i)
	}
	at := 1
	mix := func(factor, add uint32) {
		s[at] = (s[at] ^ spread(at)*factor) + add
		at++
		if at == twisterWords {
			s[0] = s[at-1]
			at = 1
		}
	}
	for i := range max(twisterWords, len(key)) {
		mix(1664525, key[i%len(key)]+uint32(i%len(key)))
	}
	for range twisterWords - 1 {
		mix(1566083941, -uint32(at))
	}
	s[0] = 1 << 31
}

func (t *twister) next() uint32 {
	s := &t.state
	following := (t.at + 1) % twisterWords
	y := s[t.at]&(1<<31) | s[following]&(1<<31-1)
	y = s[(t.at+397)%twisterWords] ^ y>>1 ^ (y&1)*0x9908b0df
	s[t.at] = y
	t.at = following
	y ^= y >> 11
	y ^= y << 7 & 0x9d2c5680
	y ^= y << 15 & 0xefc60000
	return y ^ y>>18
}

func (t *twister) below(n int) int {
	width := bits.Len(uint(n))
	if n < 1 || width > 32 {
		panic(failf("random needs at least one choice, and fewer than 2 ** 32"))
	}
	for {
		drawn := int(t.next() >> (32 - width))
		if drawn < n {
			return drawn
		}
	}
}

func pickAtRandom(c *call) value {
	t := newTwister(c.args[2])
	if !isInteger(c.subject) {
		items := c.items()
		return items[t.below(len(items))]
	}
	start := c.intOr(0, 0)
	step := c.intOr(1, 1)
	if step < 1 {
		panic(failf("the step of random must be positive"))
	}
	return integer(start + step*t.below((toInt(c.subject)-start+step-1)/step))
}

func shuffle(c *call) value {
	t := newTwister(choose(c.flag(0), c.args[0], nil))
	items := slices.Clone(c.items())
	for i := len(items) - 1; i > 0; i-- {
		j := t.below(i + 1)
		items[i], items[j] = items[j], items[i]
	}
	return newList(items)
}
