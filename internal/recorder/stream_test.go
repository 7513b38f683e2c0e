package recorder

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
)

func TestAStreamIsReadBackUpToItsLastWholeLine(t *testing.T) {
	g, at := NewWithT(t), time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	file := lo.Must(os.Create(filepath.Join(t.TempDir(), "changes")))
	defer file.Close()
	stream, pod := &Stream{To: file}, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "web"}}
	g.Expect(stream.Add(at, pod, false)).To(Succeed())
	g.Expect(stream.Add(at.Add(time.Minute), pod, true)).To(Succeed())
	lo.Must(file.WriteString(`{"at":"2030-`))

	begun := history.New(nil)
	begun.AddMark(history.Mark{At: at, Kind: history.Began})
	whole, err := Complete(begun, file.Name())
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(whole.Marks()).To(HaveLen(1))
	g.Expect(whole.Pods().Named("web")).To(HaveLen(2))
	g.Expect(whole.Pods().Gone("").At).To(Equal(at.Add(time.Minute)))
}
