package invariant

import (
	"testing"
	"time"
)

func TestASpanThatEndsBeforeItBeginsHasNoStates(t *testing.T) {
	s := newStory()
	began := s.wait(time.Second)
	s.open()
	s.open()
	pool := newRecord(s.Evidence).pools[s.pool.Name]
	if forwards, backwards := pool.states(span{began, s.now}), pool.states(span{s.now, began}); len(forwards) != 3 || len(backwards) != 0 {
		t.Errorf("got %d states forwards and %d backwards, want 3 and 0", len(forwards), len(backwards))
	}
}
