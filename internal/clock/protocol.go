package clock

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"syscall"
	"time"
)

// The protocol, whose other end is internal/build/toolchain/patch/net.go.txt. Numbers are little-endian.
//
// A process connects to the socket and sends its pid in 4 bytes. From then on each byte that it receives is a probe,
// which it answers once it is idle: 1 byte that says whether anything ran since its last answer, and 8 bytes of
// nanoseconds to its next timer. The pid 0 asks for a hold, which 1 byte confirms and which lasts until the
// connection closes.
const (
	offsetFile = "offset"
	socketFile = "socket"
	holderPID  = 0
)

// member is a process that has joined. The Clock's lock guards all but conn and pid.
type member struct {
	conn     *net.UnixConn
	pid      int
	followed bool
	// askedAt is when the probe was sent whose answer has not been read, if there is one.
	askedAt time.Time
	// runningSince is when it began to have run before every answer, if it has.
	runningSince time.Time
}

// probe reports no error, since a dead member also fails to answer.
func (m *member) probe() { _, _ = m.conn.Write([]byte{0}) }

func (m *member) awaitAnswer() (ran bool, nextTimer time.Duration, err error) {
	var reply [9]byte
	_, err = io.ReadFull(m.conn, reply[:])
	return reply[0] != 0, time.Duration(binary.LittleEndian.Uint64(reply[1:])), err
}

// hasAnswered reports whether an answer is waiting to be read.
func (m *member) hasAnswered() bool {
	var peeked error
	if raw, err := m.conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_, _, peeked = syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK|syscall.MSG_DONTWAIT)
		})
	}
	return peeked == nil
}

func (c *Clock) accept() {
	for c.closing.Err() == nil {
		conn, err := c.listener.Accept()
		if err != nil {
			time.Sleep(time.Millisecond) // closed, or out of descriptors for the moment
			continue
		}
		c.serving.Go(func() { c.serve(conn.(*net.UnixConn)) })
	}
}

func (c *Clock) serve(conn *net.UnixConn) {
	keep := context.AfterFunc(c.closing, func() {
		_ = conn.CloseRead() // ends a blocking read, for which Close would wait
		_ = conn.Close()
	})
	var pid uint32
	if err := binary.Read(conn, binary.LittleEndian, &pid); err == nil && pid != holderPID {
		if len(c.opts.Cores) > 0 {
			_ = block(conn) // or each answer would first wake the poller, on any core
		}
		c.update(func() {
			c.members = append(c.members, &member{conn: conn, pid: int(pid), followed: c.followAll})
			c.changes++
		})
		return
	}
	defer c.Hold()()
	_, _ = conn.Write([]byte{0})
	_, _ = io.Copy(io.Discard, conn)
	keep()
	_ = conn.Close()
}

// Hold stops the clock in dir from skipping until release is called or the caller ends. It is for a joined process
// that is about to talk to one that has not joined, and would otherwise look idle while it waits for the answer.
func Hold(dir string) (release func(), err error) {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: filepath.Join(dir, socketFile), Net: "unix"})
	if err != nil {
		return nil, fmt.Errorf("holding the clock: %w", err)
	}
	// The wait is inside a system call, where the caller counts as busy, so no time skips before the hold begins.
	if err = errors.Join(binary.Write(conn, binary.LittleEndian, uint32(holderPID)), block(conn)); err == nil {
		_, err = io.ReadFull(conn, make([]byte, 1))
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("holding the clock: %w", err), conn.Close())
	}
	return func() { _ = conn.Close() }, nil
}

// block makes reads wait inside their system call.
func block(conn *net.UnixConn) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	return raw.Control(func(fd uintptr) { _ = syscall.SetNonblock(int(fd), false) })
}
