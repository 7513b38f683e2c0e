package explore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/internal/explore/cases"
	"github.com/karpenter-sawhorse/sawhorse/internal/explore/shrink"
	"github.com/karpenter-sawhorse/sawhorse/internal/explore/stored"
	"github.com/karpenter-sawhorse/sawhorse/internal/invariant"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

const (
	// reruns is how often a case is run again to confirm its finding, and how often the shrunk one is to give its rate.
	reruns = 3
	// mostConfirmations is how many cases of one signature are tried before it is left unconfirmed.
	mostConfirmations = 3
	// mostLostInARow is where the cluster, and not the cases, must be at fault.
	mostLostInARow = 5
	// longestOvertime is the most that shrinking adds to a search.
	longestOvertime = 10 * time.Minute
)

// search is what the testers of one search share.
type search struct {
	source  *source
	known   []stored.Known
	results *results
	enough  func(dir string) (bool, error)
	// No new case starts after the deadline, and no shrinking goes on after overtime.
	deadline, overtime time.Time

	mu sync.Mutex
	// waiting are the confirmed findings that nobody has begun to shrink.
	waiting []*finding
	// searching and shrinking are the time that has gone into each.
	searching, shrinking time.Duration
}

// run searches until the time is up, the context ends, or a tester can run no more cases.
func (s *search) run(ctx context.Context, testers []tester, length time.Duration) report.Report {
	s.deadline = time.Now().Add(length)
	s.overtime = s.deadline.Add(min(length/2, longestOvertime))
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var working sync.WaitGroup
	for _, t := range testers {
		working.Go(func() {
			if err := errors.Join(s.work(running, t), t.close()); err != nil {
				stop(err)
			}
		})
	}
	working.Wait()
	if ctx.Err() != nil {
		return s.results.finish(s.source.corpus, true, nil)
	}
	cause := context.Cause(running)
	return s.results.finish(s.source.corpus, false, lo.Ternary(errors.Is(cause, errEnough), nil, cause))
}

func (s *search) work(ctx context.Context, t tester) error {
	for lost := 0; ctx.Err() == nil; {
		began := time.Now()
		if f := s.nextToShrink(); f != nil {
			if err := s.shrink(ctx, t, f); err != nil {
				return err
			}
			s.spent(&s.shrinking, began)
			continue
		}
		if began.After(s.deadline) {
			return nil
		}
		c, origin := s.source.next()
		r, err := t.run(ctx, c)
		if err != nil {
			return err
		}
		if err := errors.Join(s.source.learn(c, r), s.results.count(c, origin, r, s.source.corpus)); err != nil {
			return err
		}
		if lost++; r.Error == "" {
			lost = 0
		} else if lost >= mostLostInARow {
			return fmt.Errorf("%d cases in a row could not be judged, the last because %s", lost, r.Error)
		} else if r.Refused && s.source.theirs != nil && len(c.Steps) == 0 {
			return errors.New(r.Error)
		}
		if err := s.examine(ctx, t, c, r); err != nil {
			return err
		}
		s.spent(&s.searching, began)
	}
	return nil
}

func (s *search) spent(on *time.Duration, since time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	*on += time.Since(since)
}

// nextToShrink leaves at least half the time to new cases, so that early findings do not keep later ones from being made.
func (s *search) nextToShrink() *finding {
	s.mu.Lock()
	defer s.mu.Unlock()
	if now := time.Now(); len(s.waiting) == 0 || now.After(s.overtime) || now.Before(s.deadline) && s.shrinking > s.searching {
		return nil
	}
	next := s.waiting[0]
	s.waiting = s.waiting[1:]
	return next
}

func (s *search) rerun(ctx context.Context, t tester, c cases.Case) (result, error) {
	s.results.countRerun()
	return t.run(ctx, c)
}

// examine deals with the first thing that went wrong in a case, since the others are most often its effects.
func (s *search) examine(ctx context.Context, t tester, c cases.Case, r result) error {
	everywhere, others := lo.FilterReject(r.Findings, func(f invariant.Finding, _ int) bool { return f.Known != "" })
	for _, f := range everywhere {
		s.results.addKnown(nameOf(f.Signature), f, f.Known)
	}
	if len(others) == 0 {
		return nil
	}
	first := others[0]
	if bug, suspected := lo.Find(s.known, func(bug stored.Known) bool {
		return slices.ContainsFunc(bug.Signatures, first.Under) && lo.EveryBy(bug.Needs, c.Has)
	}); suspected {
		// Whatever is still wrong without what the known bug needs is another bug.
		control := c.Without(bug.Needs[0])
		controlled, err := s.rerun(ctx, t, control)
		if err != nil {
			return err
		}
		if controlled.Error == "" {
			if _, still := controlled.Showing(first.Signature); !still {
				s.results.addKnown(bug.Name, first, bug.Problem)
			}
			return s.examine(ctx, t, control, controlled)
		}
	}
	f, err := s.results.claim(c, r, first)
	if f == nil || err != nil {
		return err
	}
	return s.confirm(ctx, t, f)
}

var errEnough = errors.New("the search has found what it was for")

// confirm runs a case again until it shows its finding again.
func (s *search) confirm(ctx context.Context, t tester, f *finding) error {
	for f.Runs < reruns && f.Reproduced == 0 {
		if err := s.repeat(ctx, t, f); err != nil {
			return err
		}
	}
	if f.Reproduced > 0 {
		f.State = report.NewFinding
	}
	if err := s.results.update(*f, "rerun"); err != nil || f.Reproduced == 0 {
		return err
	}
	if s.enough != nil {
		if enough, err := s.enough(s.results.folder(f.Name)); enough || err != nil {
			return cmp.Or(err, errEnough)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiting = append(s.waiting, f)
	return nil
}

// repeat runs a finding's case once more.
func (s *search) repeat(ctx context.Context, t tester, f *finding) error {
	r, err := s.rerun(ctx, t, f.Case)
	if err != nil {
		return err
	}
	if f.Runs++; f.take(f.Case, r) {
		f.Reproduced++
	}
	return nil
}

var errOvertime = errors.New("the time for shrinking is up")

// shrink keeps the smaller case, however it ends, unless that no longer reproduces.
func (s *search) shrink(ctx context.Context, t tester, confirmed *finding) error {
	f, tries := *confirmed, min(confirmed.Runs, 2) // a finding that did not show at once may not do so now
	f.Runs, f.Reproduced = 0, 0
	var err error
	if f.Case.Spec == "" { // one fault is as small as a disturbance gets
		_, err = shrink.Shrink(f.Case, func(candidate cases.Case) (bool, error) {
			for range tries {
				if time.Now().After(s.overtime) {
					return false, errOvertime
				}
				r, err := s.rerun(ctx, t, candidate)
				if shown := err == nil && f.take(candidate, r); shown || err != nil || r.Refused {
					return shown, err
				}
			}
			return false, nil
		})
	}
	if f.Shrunk = err == nil; errors.Is(err, errOvertime) {
		err = nil
	}
	for err == nil && f.Runs < reruns {
		err = s.repeat(ctx, t, &f)
	}
	if f.Reproduced == 0 && f.Runs == reruns {
		return s.results.update(*confirmed, "could not be shrunk")
	}
	return errors.Join(err, s.results.update(f, "shrunk"))
}
