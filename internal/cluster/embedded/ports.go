package embedded

import (
	"fmt"
	"math/rand/v2"
	"net"
)

// Ports come from below the range that Linux and macOS hand out, so no outgoing connection can take one.
const lowestPort, highestPort = 20000, 32000

// port is a TCP port that is kept for a child. The UDP port of the same number is bound for as long as the cluster
// lives, which tells every other cluster that the number is taken, even while that child is down.
type port struct {
	number      int
	reservation net.PacketConn
}

type ports struct{ apiServer, cloudHealth, controllerHealth, metrics port }

func (p *ports) all() []*port {
	return []*port{&p.apiServer, &p.cloudHealth, &p.controllerHealth, &p.metrics}
}

func (p *ports) reserve() error {
	for _, each := range p.all() {
		if err := each.reserve(); err != nil {
			return err
		}
	}
	return nil
}

func (p *ports) release() {
	for _, each := range p.all() {
		if each.reservation != nil {
			_ = each.reservation.Close()
		}
	}
}

func (p *port) address() string { return fmt.Sprint("127.0.0.1:", p.number) }

func (p *port) reserve() (err error) {
	for range 200 {
		p.number = lowestPort + rand.IntN(highestPort-lowestPort)
		if err = p.tryReserve(); err == nil {
			return nil
		}
	}
	return fmt.Errorf("finding a free port between %d and %d: %w", lowestPort, highestPort, err)
}

func (p *port) tryReserve() error {
	reservation, err := net.ListenPacket("udp", p.address())
	if err != nil {
		return err
	}
	trial, err := net.Listen("tcp", p.address())
	if err != nil {
		_ = reservation.Close()
		return err
	}
	p.reservation = reservation
	return trial.Close()
}
