package model

import (
	"errors"
	"fmt"
	"math/big"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyyaml"
)

// Limits on one repeat.
const (
	maxRepeat = 10_000
	maxDigits = 63
)

// repeat makes the declarations of an entry that has `repeat`.
func repeat(pos diag.Pos, fields *pyyaml.Node, symbol string) (declarations []*declaration, err error) {
	rule := fields.Get("repeat")
	total, err := whole(rule, "count", -1)
	switch {
	case err != nil:
		return nil, err
	case rule.Get("count") == nil:
		return nil, errors.New("repeat has no count")
	case total > maxRepeat:
		return nil, fmt.Errorf("count is over the limit of %d", maxRepeat)
	case total > 0 && !rule.Get("params").Is(pyyaml.Map):
		return nil, errors.New("repeat has no map of params")
	case total > 0 && fields.Get("name") == nil:
		return nil, errors.New("it has no name")
	}
	addresses, err := addressesOf(rule, total)
	if err != nil {
		return nil, err
	}
	for i := range total {
		d := &declaration{pos: pos, fields: &pyyaml.Node{Kind: pyyaml.Map, Pairs: slices.Clone(fields.Pairs)}}
		d.name, err = numbered(fields.Get("name"), rule, symbol, i)
		if err != nil {
			return nil, err
		}
		for _, param := range rule.Get("params").Pairs {
			written := param.Value.Get("value")
			if written == nil {
				return nil, fmt.Errorf("the param %s has no value", param.Key.Text)
			}
			text, err := numbered(written, param.Value, symbol, i)
			if err != nil {
				return nil, err
			}
			for _, list := range addresses {
				text = strings.ReplaceAll(text, list.symbol, list.addresses[i].String())
			}
			if param.Value.Get("interpolate").OrNull().Truth() {
				text = "'${_param:" + strings.NewReplacer("u'", "", "'", "").Replace(text) + "}'"
			}
			value := &pyyaml.Node{Kind: pyyaml.String, Pos: written.Pos, Text: text}
			d.repeated = append(d.repeated, pyyaml.Pair{Key: param.Key, Value: value})
		}
		declarations = append(declarations, d)
	}
	return declarations, nil
}

// numbered puts the number of the i-th node into text, by the start and digits of rule.
func numbered(text, rule *pyyaml.Node, symbol string, i int) (string, error) {
	start, err := whole(rule, "start", 1)
	if err != nil {
		return "", err
	}
	digits, err := whole(rule, "digits", 1)
	if err != nil {
		return "", err
	}
	if digits > maxDigits {
		return "", fmt.Errorf("digits is over the limit of %d", maxDigits)
	}
	number := strconv.Itoa(start + i)
	return strings.ReplaceAll(text.Str(), symbol, strings.Repeat("0", max(digits-len(number), 0))+number), nil
}

func whole(rule *pyyaml.Node, key string, fallback int) (int, error) {
	given := rule.Get(key)
	switch {
	case given == nil:
		return fallback, nil
	case given.Kind != pyyaml.Int || !given.Int().IsInt64():
		return 0, fmt.Errorf("%s must be an integer, not %s", key, given.Kind)
	}
	return int(given.Int().Int64()), nil
}

// An addressList gives each node of a repeat an address, in place of a symbol.
type addressList struct {
	symbol    string
	addresses []netip.Addr
}

func addressesOf(rule *pyyaml.Node, total int) (lists []addressList, err error) {
	for _, key := range []string{"ip_ranges", "network_ranges"} {
		for _, named := range rule.Get(key).Entries() {
			list := addressList{symbol: "<<" + named.Key.Str() + ">>"}
			for span := range strings.SplitSeq(named.Value.Str(), ",") {
				next, last, step, ok := parseSpan(span, key == "network_ranges")
				if !ok {
					return nil, fmt.Errorf("%s:%s must be ranges written FIRST-LAST, joined by commas", key, named.Key.Text)
				}
				for ; next.IsValid() && !last.Less(next) && len(list.addresses) < total; next = advance(next, step) {
					list.addresses = append(list.addresses, next)
				}
			}
			if len(list.addresses) < total {
				return nil, fmt.Errorf("%s:%s has %s for %d nodes", key, named.Key.Text,
					count(len(list.addresses), "address", "addresses"), total)
			}
			lists = append(lists, list)
		}
	}
	return lists, nil
}

// parseSpan reads a range of addresses, or of networks, of which each gives its first host. Steps are 2^step long.
func parseSpan(span string, networks bool) (first, last netip.Addr, step int, ok bool) {
	from, to, _ := strings.Cut(span, "-")
	from, to = strings.TrimSpace(from), strings.TrimSpace(to)
	if !networks {
		first, _ = netip.ParseAddr(from)
		last, _ = netip.ParseAddr(to)
		return first, last, 0, first.IsValid() && first.BitLen() == last.BitLen()
	}
	low, _ := netip.ParsePrefix(from)
	high, _ := netip.ParsePrefix(to)
	first, last = low.Masked().Addr().Next(), high.Masked().Addr().Next()
	ok = first.IsValid() && first.BitLen() == last.BitLen() && low.Bits() == high.Bits() && !last.Less(first)
	return first, last, first.BitLen() - low.Bits(), ok
}

// advance adds 2^step to an address. Past the last one it gives the zero address.
func advance(address netip.Addr, step int) netip.Addr {
	sum := new(big.Int).SetBytes(address.AsSlice())
	sum.Add(sum, new(big.Int).Lsh(big.NewInt(1), uint(step)))
	if sum.BitLen() > address.BitLen() {
		return netip.Addr{}
	}
	next, _ := netip.AddrFromSlice(sum.FillBytes(address.AsSlice()))
	return next
}
