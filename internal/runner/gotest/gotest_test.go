package gotest

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestTheTimeoutMustLeaveTimeToCleanUp(t *testing.T) {
	g := NewWithT(t)
	g.Expect(StopInTime(t.Context(), time.Now().Add(20*time.Minute), 10*time.Minute, 0)).Error().To(MatchError(ContainSubstring("go test -timeout=23m")))

	deadline := time.Now().Add(22 * time.Minute)
	ctx, stop, err := StopInTime(t.Context(), deadline, 10*time.Minute, 0)
	g.Expect(err).NotTo(HaveOccurred())
	defer stop()
	stopsAt, _ := ctx.Deadline()
	g.Expect(stopsAt).To(Equal(deadline.Add(-6 * time.Minute)))
}
