package heat

import (
	"crypto/rand"
	"math/big"
	"slices"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyyaml"
)

// randomString is the value of an OS::Heat::RandomString, which is treated as hidden.
func (r *resource) randomString() *node {
	return r.once(r.values, r.path, r.pos, func() *node {
		const lower, upper, digits = "abcdefghijklmnopqrstuvwxyz", "ABCDEFGHIJKLMNOPQRSTUVWXYZ", "0123456789"
		classes := map[string]string{
			"": lower + upper + digits, "lettersdigits": lower + upper + digits, "letters": lower + upper, "lowercase": lower,
			"uppercase": upper,
			"digits":    digits, "hexdigits": digits + "ABCDEF", "octdigits": digits[:8],
		}
		rules := slices.Concat(r.property("character_classes").Elements(), r.property("character_sequences").Elements())
		if len(rules) == 0 {
			rules = []*node{pyyaml.NewMap().Set("class", r.property("sequence").OrNull())}
		}
		length := wholeNumber(r.property("length"), 32)
		var chosen, all []rune
		for _, rule := range rules {
			allowed := []rune(classes[rule.Get("class").StrOrEmpty()])
			if sequence := rule.Get("sequence"); sequence != nil {
				allowed = []rune(sequence.StrOrEmpty())
			}
			least := wholeNumber(rule.Get("min"), 1)
			if len(allowed) == 0 || length < 1 || length > 512 || len(chosen)+least > length {
				return r.fail(diag.Errorf(r.pos,
					"%s needs known character classes, and a length from the sum of their minimums to 512", r.name))
			}
			for range least {
				chosen = slices.Insert(chosen, pick(len(chosen)+1), allowed[pick(len(allowed))])
			}
			all = append(all, allowed...)
		}
		for len(chosen) < length {
			chosen = slices.Insert(chosen, pick(len(chosen)+1), all[pick(len(all))])
		}
		value := pyyaml.NewString(string(chosen))
		r.hide(value)
		return value
	})
}

func pick(n int) int {
	chosen, _ := rand.Int(rand.Reader, big.NewInt(int64(n))) // The system's source does not fail.
	return int(chosen.Int64())
}

// wholeNumber reads an integer property. It gives -1 for one that is no number, or is negative.
func wholeNumber(n *node, fallback int) int {
	if n.IsNull() {
		return fallback
	}
	if number := floatOf(n); number >= 0 {
		return int(min(number, 1<<30))
	}
	return -1
}
