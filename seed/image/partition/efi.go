package partition

import (
	"github.com/diskfs/go-diskfs/partition/gpt"
	"github.com/diskfs/go-diskfs/partition/mbr"
)

// EFI is an EFI system partition.
func EFI() Partition { return Partition{mbrType: mbr.EFISystem, gptType: gpt.EFISystemPartition} }
