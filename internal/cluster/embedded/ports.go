package embedded

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
)

// Ports come from below the range that Linux and macOS hand out, so no outgoing connection can take one.
const lowestPort, highestPort = 20000, 32000

// port is a TCP port that is kept for a child. The UDP port of the same number is bound for as long as the cluster
// lives, which tells every other cluster that the number is taken, even while that child is down.
type port struct{ net.PacketConn }

func (p port) address() string { return p.LocalAddr().String() }
func (p port) number() int     { return p.LocalAddr().(*net.UDPAddr).Port }

func reservePort() (_ port, err error) {
	for range 200 {
		var reserved port
		address := fmt.Sprint("127.0.0.1:", lowestPort+rand.IntN(highestPort-lowestPort))
		if reserved.PacketConn, err = net.ListenPacket("udp", address); err != nil {
			continue
		}
		var trial net.Listener
		if trial, err = net.Listen("tcp", address); err == nil {
			return reserved, trial.Close()
		}
		err = errors.Join(err, reserved.Close())
	}
	return port{}, fmt.Errorf("finding a free port between %d and %d: %w", lowestPort, highestPort, err)
}
