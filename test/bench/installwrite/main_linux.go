//go:build bench

// Command installwrite runs the installer's writer alone, onto a file that it creates:
//
//	installwrite pack IMAGE MEDIUM    fills the folder MEDIUM as a build fills an ISO
//	installwrite write MEDIUM FILE
package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"cfgdrive/internal/firstboot/console"
	"cfgdrive/internal/firstboot/install"
	"cfgdrive/internal/ondrive/payload"
	"cfgdrive/seed/image/disk"
)

func main() {
	map[string]func(from, to string){"pack": pack, "write": write}[os.Args[1]](os.Args[2], os.Args[3])
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func pack(imagePath, medium string) {
	source := must(disk.Open(imagePath, disk.Options{}))
	var stored []payload.Extent
	for _, extent := range must(source.Data()) {
		stored = append(stored, payload.Extent(extent))
	}
	check(os.MkdirAll(filepath.Join(medium, filepath.Dir(payload.JobPath)), 0o755))
	packed := must(os.Create(filepath.Join(medium, payload.ImagePath)))
	drive := []byte("a drive")
	job := payload.Job{
		InstanceID: "bench", Disk: "only",
		Image: must(payload.Pack(context.Background(), packed, source.SectionReader, stored)),
		Drive: payload.File{Size: int64(len(drive)), SHA256: fmt.Sprintf("%x", sha256.Sum256(drive))},
	}
	check(packed.Close())
	check(os.WriteFile(filepath.Join(medium, payload.DrivePath), drive, 0o644))
	check(os.WriteFile(filepath.Join(medium, payload.JobPath), job.Encode(), 0o644))
}

func write(medium, path string) {
	job := must(payload.ParseJob(must(os.ReadFile(filepath.Join(medium, payload.JobPath)))))
	size := payload.SmallestDisk(job.Image.DiskSize, job.Drive.Size)
	file := must(os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644))
	check(file.Truncate(size))
	check(file.Close())
	writer := install.Writer{
		Job: job, Medium: medium, Device: must(install.OpenDisk(path)), Size: size, Progress: func(console.InstallLine) {},
	}
	check(writer.Write(context.Background()))
}
