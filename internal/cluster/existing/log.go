package existing

import (
	"context"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/karpenter-sawhorse/sawhorse/framework"
)

// LendLog lets a spec read what the Deployment logs from the spec's beginning on.
func (d *Deployment) LendLog(env *framework.Environment) {
	var began time.Time
	log := func(ctx context.Context) (string, error) { return d.Log(ctx, began) }
	env.Provider.Log = log
	env.FollowLog = func(context.Context) (io.ReadCloser, error) {
		began = time.Now()
		return Later(log), nil
	}
}

// Later fetches a text when it is first read.
func Later(fetch func(context.Context) (string, error)) io.ReadCloser {
	return io.NopCloser(later(sync.OnceValues(func() (io.Reader, error) {
		ctx, cancel := context.WithTimeout(context.Background(), answerTimeout)
		defer cancel()
		text, err := fetch(ctx)
		return strings.NewReader(text), err
	})))
}

type later func() (io.Reader, error)

func (l later) Read(into []byte) (int, error) {
	text, err := l()
	if err != nil {
		return 0, err
	}
	return text.Read(into)
}
