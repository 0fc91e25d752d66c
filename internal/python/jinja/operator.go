package jinja

import (
	"cmp"
	"math"
	"math/big"
	"slices"
	"strings"
)

func binary(operator string, a, b value) value {
	if operator == "~" {
		return str(text(a) + text(b))
	}
	if format, ok := a.(str); ok && operator == "%" {
		return str(percentFormat(string(format), b))
	}
	defined(a)
	defined(b)
	switch {
	case isInteger(a) && isInteger(b) && operator != "/" && (operator != "**" || toInt(b) >= 0):
		return integerOperation(operator, int64(toInt(a)), int64(toInt(b)))
	case isNumber(a) && isNumber(b):
		return float(floatOperation(operator, toFloat(a), toFloat(b)))
	case operator == "+" && is[str](a) && is[str](b):
		return as[str](a) + as[str](b)
	case operator == "+" && sameListKind(a, b) && as[*list](a).kind < lazyKind:
		return &list{kind: as[*list](a).kind, items: slices.Concat(iterate(a), iterate(b))}
	case operator == "*" && isInteger(a) && (is[str](b) || is[*list](b)):
		return binary(operator, b, a)
	case operator == "*" && isInteger(b) && is[str](a):
		return str(repeat(text(a), toInt(b)))
	case operator == "*" && isInteger(b) && is[*list](a):
		count := min(max(toInt(b), 0), maxItems+1)
		limitItems(count * length(a))
		return &list{kind: as[*list](a).kind, items: slices.Repeat(iterate(a), count)}
	}
	f := failf("%s cannot be used on %s and %s", operator, a.typeName(), b.typeName())
	if operator == "+" && (is[str](a) || is[str](b)) {
		f = f.fix("join with ~ to get text, or convert with `| int`")
	}
	panic(f)
}

func repeat(s string, count int) string {
	count = min(max(count, 0), maxText+1)
	limitText(count * len(s))
	return strings.Repeat(s, count)
}

func signed(sign string, v value) value {
	if f, ok := v.(float); ok {
		return choose(sign == "-", -f, f)
	}
	return integerOperation(sign, 0, int64(toInt(v)))
}

func sameListKind(a, b value) bool {
	return is[*list](a) && is[*list](b) && as[*list](a).kind == as[*list](b).kind
}

func integerOperation(operator string, a, b int64) integer {
	x := big.NewInt(a)
	y := big.NewInt(b)
	switch operator {
	case "+":
		x.Add(x, y)
	case "-":
		x.Sub(x, y)
	case "*":
		x.Mul(x, y)
	case "**":
		if b > 64 && x.BitLen() > 1 {
			panic(errOverflow())
		}
		x.Exp(x, y, nil)
	default:
		if b == 0 {
			panic(failf("division by zero"))
		}
		// Python rounds the quotient down, and gives the remainder the divisor's sign.
		remainder := a % b
		x.Quo(x, y)
		if remainder != 0 && (remainder < 0) != (b < 0) {
			x.Sub(x, big.NewInt(1))
			remainder += b
		}
		if operator == "%" {
			return integer(remainder)
		}
	}
	if !x.IsInt64() {
		panic(errOverflow())
	}
	return integer(x.Int64())
}

func floatOperation(operator string, a, b float64) float64 {
	switch operator {
	case "+":
		return a + b
	case "-":
		return a - b
	case "*":
		return a * b
	case "**":
		return power(a, b)
	}
	if b == 0 {
		panic(failf("division by zero"))
	}
	remainder := math.Mod(a, b)
	quotient := math.Round((a - remainder) / b)
	if remainder != 0 && (remainder < 0) != (b < 0) {
		remainder += b
		quotient--
	}
	switch operator {
	case "%":
		return math.Copysign(remainder, b)
	case "//":
		return math.Copysign(quotient, a/b)
	}
	return a / b
}

// power rounds a whole power once, as C's pow does; Go's rounds at each multiplication.
func power(base, exponent float64) float64 {
	result := math.Pow(base, exponent)
	if math.IsNaN(result) || math.IsInf(result, 0) {
		panic(failf("the power has no value among the numbers"))
	}
	if result == 0 || exponent != math.Trunc(exponent) || math.Abs(exponent) > 1024 || math.IsNaN(base) {
		return result
	}
	exact := big.NewFloat(1).SetPrec(256)
	for range int(math.Abs(exponent)) {
		choose(exponent > 0, exact.Mul, exact.Quo)(exact, big.NewFloat(base))
	}
	result, _ = exact.Float64()
	return result
}

func (r *run) compare(operator string, a, b value) bool {
	r.tolerate(a)
	r.tolerate(b)
	switch operator {
	case "==", "!=":
		return equal(a, b, walk{}) == (operator == "==")
	case "in", "not in":
		r.weigh(b)
		if l, ok := b.(*list); ok && is[str](a) {
			r.spend(len(l.items) * (len(text(a)) >> 8))
		}
		return contains(b, a) == (operator == "in")
	}
	if isNumber(a) && isNumber(b) && (math.IsNaN(toFloat(a)) || math.IsNaN(toFloat(b))) {
		return false
	}
	sign := order(a, b)
	return strings.Contains(operator, "<=>"[sign+1:sign+2])
}

func equal(a, b value, level walk) bool {
	switch {
	case is[str](a):
		level.pass(a)
		return a == b
	case isInteger(a) && isInteger(b):
		return toInt(a) == toInt(b)
	case isNumber(a) && isNumber(b):
		return toFloat(a) == toFloat(b)
	case a == b:
		return true
	case sameListKind(a, b):
		return slices.EqualFunc(iterate(a), iterate(b), func(x, y value) bool { return equal(x, y, level.deeper()) })
	case is[*dict](a) && is[*dict](b):
		for key, v := range as[*dict](a).all() {
			if other := as[*dict](b).get(key); other == nil || !equal(v, other, level.deeper()) {
				return false
			}
		}
		return length(a) == length(b)
	}
	return isUndefined(a) && isUndefined(b)
}

func order(a, b value) int { return orderAt(a, b, walk{}) }

func orderAt(a, b value, level walk) int {
	switch {
	case is[str](a) && is[str](b):
		return strings.Compare(text(a), text(b))
	case isInteger(a) && isInteger(b):
		return cmp.Compare(toInt(a), toInt(b))
	case isNumber(a) && isNumber(b):
		return cmp.Compare(toFloat(a), toFloat(b))
	case sameListKind(a, b):
		return slices.CompareFunc(iterate(a), iterate(b), func(x, y value) int {
			if equal(x, y, level) {
				return 0
			}
			return orderAt(x, y, level.deeper())
		})
	}
	panic(failf("%s and %s cannot be put in order", defined(a).typeName(), defined(b).typeName()).
		fix("convert one, as with `| int`"))
}

func contains(container, item value) bool {
	switch container := defined(container).(type) {
	case str:
		return strings.Contains(string(container), string(as[str](item)))
	case *dict:
		return container.get(item) != nil
	case *list, nothing:
		return indexOf(iterate(container), item) >= 0
	}
	panic(failf("`in` cannot look inside %s", container.typeName()))
}

func indexOf(items []value, item value) int {
	return slices.IndexFunc(items, func(v value) bool { return equal(v, item, walk{}) })
}
