// Package align rounds sizes and offsets to the units of a disc or a disk.
package align

// Up gives the least multiple of unit that is not below n.
func Up(n, unit int64) int64 { return (n + unit - 1) / unit * unit }
