package pyyaml

import (
	"cmp"
	"fmt"
	"strconv"
	"time"
)

var timePattern = pattern(`(\d{4})-(\d\d?)-(\d\d?)(?:(?:[Tt]|[ \t]+)(\d\d?):(\d\d):(\d\d)(?:\.(\d*))?(?:[ \t]*(Z|([-+])(\d\d?)(?::(\d\d))?))?)?`)

// A timestamp is Python's date or datetime.
type timestamp struct {
	time.Time
	hasClock, hasZone bool
}

// looksLikeTimestamp asks for ten characters, as a date with no time needs two digits for its month and its day.
func looksLikeTimestamp(text string) bool {
	if len(text) < len("2006-01-02") || text[4] != '-' {
		return false
	}
	return timePattern().MatchString(text)
}

// parseTimestamp reads text, and reports whether the calendar has such a moment.
func parseTimestamp(text string) (t timestamp, valid bool) {
	match := timePattern().FindStringSubmatch(text)
	if match == nil {
		return t, false
	}
	match[7] = (match[7] + "000000")[:6]
	var f [12]int
	for i := range f {
		f[i], _ = strconv.Atoi(match[i])
	}
	offset := (f[10]*60 + f[11]) * 60
	if match[9] == "-" {
		offset = -offset
	}
	t = timestamp{
		time.Date(f[1], time.Month(f[2]), f[3], f[4], f[5], f[6], f[7]*1000, time.FixedZone("", offset)), match[4] != "",
		match[8] != "",
	}
	return t, f[1] > 0 && int(t.Month()) == f[2] && t.Day() == f[3] && t.Hour() == f[4] && t.Minute() == f[5] &&
		max(offset, -offset) < 24*3600
}

func (t timestamp) str() string {
	if !t.hasClock {
		return t.Format(time.DateOnly)
	}
	layout := time.DateTime
	if t.Nanosecond() > 0 {
		layout += ".000000"
	}
	if t.hasZone {
		layout += "-07:00"
	}
	return t.Format(layout)
}

func (t timestamp) repr() string {
	fields := fmt.Sprintf("%d, %d, %d", t.Year(), t.Month(), t.Day())
	if !t.hasClock {
		return "datetime.date(" + fields + ")"
	}
	fields += fmt.Sprintf(", %d, %d", t.Hour(), t.Minute())
	if cmp.Or(t.Second(), t.Nanosecond()) > 0 {
		fields += fmt.Sprintf(", %d", t.Second())
	}
	if t.Nanosecond() > 0 {
		fields += fmt.Sprintf(", %d", t.Nanosecond()/1000)
	}
	switch _, offset := t.Zone(); {
	case offset > 0:
		fields += fmt.Sprintf(", tzinfo=datetime.timezone(datetime.timedelta(seconds=%d))", offset)
	case offset < 0:
		fields += fmt.Sprintf(", tzinfo=datetime.timezone(datetime.timedelta(days=-1, seconds=%d))", 24*3600+offset)
	case t.hasZone:
		fields += ", tzinfo=datetime.timezone.utc"
	}
	return "datetime.datetime(" + fields + ")"
}
