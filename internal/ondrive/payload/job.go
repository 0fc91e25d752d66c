// Package payload is what the builder of an installer and its init agree on:
//
//	the ISO        JobPath, ImagePath and DrivePath, beside the kernel and its loaders
//	the initramfs  InitPath, JobPath again, and ModulesPath
//
// A Job says what to write, and its Rule where. The image is packed by Pack and streamed by Unpack.
// Plan gives it a partition for the drive on a disk of any size.
package payload

import (
	"encoding/json"
	"errors"
	"fmt"
)

// Label is the volume label of an installer. It is not one that cloud-init looks for.
const Label = "CFGDRIVE_INSTALLER"

// Paths, from the root of the ISO or of the initramfs.
const (
	// JobPath is in both, with the same bytes. That is how the init knows its own medium.
	JobPath   = "installer/job.json"
	ImagePath = "installer/image.raw.zst"
	DrivePath = "installer/drive.img"

	// InitPath is cfgdrive-agent, which installs when it is started under this name as process 1.
	InitPath = "init"
	// ModulesPath holds modules.dep, modules.alias and modules.softdep, and the modules that modules.dep names,
	// unpacked and without a compression's suffix. The lists may name modules that were left out.
	ModulesPath = "lib/modules"
)

// Format is the version of a Job, and of the packed image beside it.
const Format = 1

// Job is one install.
type Job struct {
	Format     int    `json:"format"`
	InstanceID string `json:"instance-id"`
	Disk       string `json:"disk"` // for ParseRule
	Wipe       bool   `json:"wipe"`
	Image      Image  `json:"image"`
	Drive      File   `json:"drive"`
}

// File identifies a file on the ISO.
type File struct {
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
}

// Image is a packed disk image.
type Image struct {
	File
	DiskSize int64 `json:"disk-size"` // when unpacked
}

// Encode gives the content of JobPath.
func (j Job) Encode() []byte {
	j.Format = Format
	text, _ := json.MarshalIndent(j, "", "  ") // Strings and numbers cannot fail.
	return append(text, '\n')
}

// ParseJob reads what Encode wrote.
func ParseJob(text []byte) (Job, error) {
	const largest = 1 << 60
	var job Job
	err := json.Unmarshal(text, &job)
	if job.Format > Format {
		return Job{}, fmt.Errorf("%s has format %d, which needs a later cfgdrive", JobPath, job.Format)
	}
	if err == nil && (job.Format < 1 || job.InstanceID == "") {
		err = errors.New("it lacks its format or instance id")
	}
	for _, size := range []int64{job.Image.Size, job.Image.DiskSize, job.Drive.Size} {
		if err == nil && (size <= 0 || size > largest) {
			err = fmt.Errorf("it has a size of %d", size)
		}
	}
	if err == nil {
		_, err = ParseRule(job.Disk)
	}
	if err != nil {
		return Job{}, fmt.Errorf("%s is damaged: %w", JobPath, err)
	}
	return job, nil
}
