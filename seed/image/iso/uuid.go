package iso

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"time"
)

// UUID is what blkid and GRUB know a volume by. ISO 9660 has no field for one, so they take its date of change.
type UUID time.Time

// NewUUID makes one of 2^37 from a name. It lies between 1971 and 2015.
func NewUUID(name string) UUID {
	const hundredth = 10 * time.Millisecond
	sum := sha256.Sum256([]byte(name))
	first := time.Date(1971, time.January, 1, 0, 0, 0, 0, time.UTC)
	return UUID(first.Add(time.Duration(binary.BigEndian.Uint64(sum[:])>>27) * hundredth))
}

func (u UUID) String() string { return u.format("2006-01-02-15-04-05-") }

func (u UUID) format(layout string) string {
	return fmt.Sprintf("%s%02d", time.Time(u).Format(layout), time.Time(u).Nanosecond()/1e7)
}
