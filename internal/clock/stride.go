package clock

import "time"

// Stride is a longer step for times when nothing happens. Every step wakes every process's periodic timers, so
// fewer steps make waiting cheaper. But each short sleep in a chain of reactions stretches to a step, so a chain
// needs short ones.
type Stride struct {
	// Step is the smallest skip once Progress has stood still for After.
	Step, After time.Duration
	// Progress returns a number that changes whenever the processes do something that others may react to.
	// It is called before each skip, while all of them are idle.
	Progress func() int64
}

// pace chooses the step.
type pace struct {
	step   time.Duration
	stride *Stride

	progress   int64
	progressAt time.Time
}

func (p *pace) stepAt(now time.Time) time.Duration {
	if p.stride == nil {
		return p.step
	}
	if progress := p.stride.Progress(); progress != p.progress || p.progressAt.IsZero() {
		p.progress, p.progressAt = progress, now
	}
	if now.Sub(p.progressAt) < p.stride.After {
		return p.step
	}
	return p.stride.Step
}
