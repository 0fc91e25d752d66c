package install

import (
	"io"
	"sync"
	"time"

	"cfgdrive/internal/firstboot/console"
)

// A meter reports each tenth of a stage, at most every two seconds, and on a slow medium each percent.
type meter struct {
	say   func(console.InstallLine)
	stage console.Stage
	total int64

	lock    sync.Mutex
	done    int64
	percent int
	said    time.Time
}

func newMeter(say func(console.InstallLine), stage console.Stage, total int64) *meter {
	return &meter{say: say, stage: stage, total: max(total, 1), said: time.Now()}
}

func (m *meter) add(count int64) {
	m.lock.Lock()
	defer m.lock.Unlock()
	m.done += count
	percent, waited := int(100*m.done/m.total), time.Since(m.said)
	isDue := percent == 100 || waited >= 15*time.Second || percent >= m.percent+10 && waited >= 2*time.Second
	if percent > m.percent && isDue {
		m.percent = percent
		m.said = time.Now()
		m.say(console.InstallLine{Stage: m.stage, Percent: percent})
	}
}

func (m *meter) Write(data []byte) (int, error) {
	m.add(int64(len(data)))
	return len(data), nil
}

// reader counts the bytes of a file as they are read from its start.
func (m *meter) reader(file io.ReaderAt, size int64) io.Reader {
	return io.TeeReader(io.NewSectionReader(file, 0, size), m)
}
