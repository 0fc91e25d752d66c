package payload

import (
	"bytes"
	"strings"
	"testing"

	"cfgdrive/test/testkit"
)

// The sample stays as the first release with installers wrote it.
func TestFormat1Opens(t *testing.T) {
	job, err := ParseJob([]byte(testkit.ReadFile(t, "testdata/format-1/job.json")))
	testkit.Must(t, err)
	if job.InstanceID != "node-1" || job.Disk != "serial=S3Z9,size>=400G" || !job.Wipe {
		t.Errorf("%+v", job)
	}
	testkit.Must(t, job.Drive.Check(DrivePath, strings.NewReader("a drive")))
	disk, err := unpack(t, []byte(testkit.ReadFile(t, "testdata/format-1/image.raw.zst")), job.Image)
	testkit.Must(t, err)
	if !bytes.Equal(disk, append(head(t, "gpt"), make([]byte, 8*mib)...)) {
		t.Error("the disk has changed")
	}
	if again, err := ParseJob(job.Encode()); err != nil || again != job {
		t.Errorf("%+v, %v", again, err)
	}
}

func TestBadJobs(t *testing.T) {
	stored := testkit.ReadFile(t, "testdata/format-1/job.json")
	for _, c := range []struct{ from, to, want string }{
		{`"format": 1`, `"format": 2`, "later cfgdrive"}, {`serial=`, `cereal=`, "damaged"},
		{`"size": 7`, `"size": -7`, "damaged"}, {`node-1`, ``, "damaged"}, {`}`, ``, "damaged"},
	} {
		_, err := ParseJob([]byte(strings.Replace(stored, c.from, c.to, 1)))
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("without %s: %v", c.from, err)
		}
	}
}
