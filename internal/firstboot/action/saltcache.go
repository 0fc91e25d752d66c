package action

import (
	"bytes"
	"encoding/json"
	"os"
	"time"

	"github.com/tinylib/msgp/msgp"
)

// lastResults is where state.apply leaves its results, unless the minion's cachedir is set.
// It is in MessagePack, which holds any bytes.
const lastResults = "/var/cache/salt/minion/sls.p"

// cachedResults gives such a file as JSON, with bytes outside UTF-8 replaced, or nil if it cannot be read.
func cachedResults(file string) json.RawMessage {
	packed, err := os.ReadFile(file)
	if err != nil {
		return nil
	}
	var results bytes.Buffer
	if _, err := msgp.UnmarshalAsJSON(&results, packed); err != nil {
		return nil
	}
	return results.Bytes()
}

// modified is zero for a file that does not exist.
func modified(file string) time.Time {
	info, err := os.Stat(file)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}
