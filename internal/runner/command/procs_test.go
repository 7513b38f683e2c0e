package command

import "testing"

func TestOnlyALongRunSpreadsOverTheCores(t *testing.T) {
	for _, c := range []struct{ specs, cores, want int }{
		{specs: 1, cores: 8, want: 1},
		{specs: 199, cores: 8, want: 1},
		{specs: 200, cores: 8, want: 2},
		{specs: 460, cores: 1, want: 1},
		{specs: 460, cores: 2, want: 2},
		{specs: 900, cores: 64, want: 4},
	} {
		if got := defaultProcs(c.specs, c.cores); got != c.want {
			t.Errorf("%d specs on %d cores get %d clusters, not %d", c.specs, c.cores, got, c.want)
		}
	}
}
