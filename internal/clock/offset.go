package clock

import (
	"encoding/binary"
	"os"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"
)

// offset is the file that every joined process maps into its memory. Bytes 0 to 7 are the nanoseconds skipped.
// Bytes 8 to 15 are seconds that are added to the wall clock alone, and never change.
type offset struct {
	nanos *atomic.Int64
	date  int64
}

func createOffset(path string, start time.Time) (*offset, error) {
	o := &offset{}
	if !start.IsZero() {
		o.date = start.Unix() - time.Now().Unix()
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	if err := binary.Write(file, binary.NativeEndian, [2]int64{0, o.date}); err != nil {
		return nil, err
	}
	shared, err := syscall.Mmap(int(file.Fd()), 0, 8, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	o.nanos = (*atomic.Int64)(unsafe.Pointer(&shared[0]))
	runtime.AddCleanup(o, func(shared []byte) { _ = syscall.Munmap(shared) }, shared) // Now works after Close
	return o, nil
}

func (o *offset) skipped() time.Duration {
	defer runtime.KeepAlive(o)
	return time.Duration(o.nanos.Load())
}

func (o *offset) add(d time.Duration) {
	defer runtime.KeepAlive(o)
	o.nanos.Add(int64(d))
}

func (o *offset) now() time.Time {
	now := time.Now().Add(o.skipped())
	return time.Unix(now.Unix()+o.date, int64(now.Nanosecond()))
}
