package node

import (
	"errors"
	"strconv"
	"strings"
)

// Size is a number of bytes.
type Size int64

// ParseSize reads 512M, 1.5G or 20GiB. Units are binary, as QEMU's are, and a bare number is in MiB.
func ParseSize(text string) (Size, error) {
	text = strings.ToUpper(strings.TrimSpace(text))
	number := strings.TrimRight(text, "MGTIB ")
	unit := strings.TrimSpace(text[len(number):])
	if len(unit) > 1 {
		unit = strings.TrimSuffix(strings.TrimSuffix(unit, "B"), "I")
	}
	mebibytes, err := strconv.ParseFloat(number, 64)
	mebibytes *= map[string]float64{"": 1, "M": 1, "G": 1 << 10, "T": 1 << 20}[unit]
	if err != nil || !(mebibytes >= 1 && mebibytes <= 1<<30) {
		return 0, errors.New("write a size as 512M or 20G")
	}
	return Size(mebibytes) << 20, nil
}
