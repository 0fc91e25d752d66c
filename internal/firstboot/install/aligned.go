package install

import "unsafe"

// pageSize suits the memory of any direct read or write.
const pageSize = 4096

func misalignment(buffer []byte) int {
	return int(uintptr(unsafe.Pointer(unsafe.SliceData(buffer))) % pageSize)
}

func aligned(size int) []byte {
	buffer := make([]byte, size+pageSize)
	return buffer[(pageSize-misalignment(buffer))%pageSize:][:size]
}
