package calllog

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
)

func TestReaderFollowsAGrowingLog(t *testing.T) {
	g := NewWithT(t)
	path := filepath.Join(t.TempDir(), "controller.log")
	call := func(second int64) provider.Call {
		return provider.Call{At: time.Unix(second, 0).UTC(), Method: "Create", Result: provider.Failed, Error: "two\nlines"}
	}
	lineOf := func(second int64) string {
		var line bytes.Buffer
		lo.Must0(Write(&line, call(second)))
		return line.String()
	}
	early := lo.Must(Follow(path))
	g.Expect(early.Calls(t.Context())).To(BeEmpty())

	log := lo.Must(os.Create(path))
	defer log.Close()
	lo.Must(log.WriteString(lineOf(1)))
	late := lo.Must(Follow(path))
	lo.Must(log.WriteString("not JSON: provider call\n" + `{"message": "about a provider call"}` + "\n" + lineOf(3) + lineOf(2)[:60]))
	g.Expect(late.Calls(t.Context())).To(HaveExactElements(call(3)))

	lo.Must(log.WriteString(lineOf(2)[60:]))
	g.Expect(late.Calls(t.Context())).To(HaveExactElements(call(2), call(3)))
	g.Expect(early.Calls(t.Context())).To(HaveExactElements(call(1), call(2), call(3)))
}
