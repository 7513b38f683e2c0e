package manifest_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"golang.org/x/text/encoding/unicode"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/yaml"

	"github.com/karpenter-sawhorse/sawhorse/internal/manifest"
)

const pool = `apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: general
spec:
  template:
    spec:
      expireAfter: 720h
      requirements:
        - key: kubernetes.io/os
          operator: In
          values: [linux]
`

func read(text string) ([]manifest.Document, error) {
	return manifest.Read("f.yaml", strings.NewReader(text))
}

func objects(documents []manifest.Document) []map[string]any {
	return lo.Map(documents, func(d manifest.Document, _ int) map[string]any { return d.Object })
}

func environment(name string) (string, bool) {
	value, ok := map[string]string{"A": "a", "N": "3", "ACCOUNT": "0123", "TRICKY": "x\nkind: $A", "EMPTY": ""}[name]
	return value, ok
}

func randomValue(random *rand.Rand, depth int) any {
	words := []string{"a", "yes", "007", "1e3", "", "naïve", "two\nlines\n", "a: b", "# c", "${A}", "{{ x }}", "2026-01-02", "---", "~", "{"}
	switch choice := random.IntN(6); {
	case choice == 0 && depth > 0:
		return lo.Times(random.IntN(3), func(int) any { return randomValue(random, depth-1) })
	case choice <= 2 && depth > 0:
		return lo.Associate(lo.Range(random.IntN(4)), func(int) (string, any) {
			return words[random.IntN(len(words))], randomValue(random, depth-1)
		})
	case choice == 3:
		return []any{true, false, nil, 1.5, random.Int64()}[random.IntN(5)]
	default:
		return words[random.IntN(len(words))]
	}
}

func TestEveryWayOfSavingGivesTheSameObjects(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	utf16 := func(order unicode.Endianness) func(string) string {
		return func(text string) string {
			return lo.Must(unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text))
		}
	}
	encodings := []func(string) string{strings.Clone, func(text string) string { return "\uFEFF" + text }, utf16(unicode.LittleEndian), utf16(unicode.BigEndian)}
	for range 40 {
		want := lo.Times(1+random.IntN(3), func(int) map[string]any {
			return map[string]any{"apiVersion": "v1", "kind": "Thing", "spec": randomValue(random, 4)}
		})
		list := map[string]any{"apiVersion": "v1", "kind": "List", "items": want}
		each := lo.Map(want, func(object map[string]any, _ int) string { return string(lo.Must(yaml.Marshal(object))) })
		for _, text := range []string{
			strings.Join(each, "---\n"),
			"# $UNSET {{ x }}\n---\n" + strings.Join(each, "---\n# nothing\n---\n") + "---\n",
			string(lo.Must(yaml.Marshal(list))),
			string(lo.Must(json.MarshalIndent(list, "", "\t"))),
			string(lo.Must(json.Marshal(want))),
			strings.Join(each, "---\n\uFEFF"),
			strings.Join(each, "\uFEFF---\n"),
			strings.Join(lo.Map(want, func(object map[string]any, _ int) string { return string(lo.Must(json.MarshalIndent(object, "", " "))) }), "\n"),
		} {
			for _, encode := range encodings {
				for _, newline := range []string{"\n", "\r\n", "\r"} {
					documents, err := read(encode(strings.ReplaceAll(text, "\n", newline)))
					NewWithT(t).Expect(objects(documents), err).To(Equal(want), text)
				}
			}
		}
	}
}

func TestValuesAreReadAsKubectlReadsThem(t *testing.T) {
	const text = "a: &a {p: yes, q: 0x10, r: 2026-01-02, s: '1', 3: ~}\nb: {<<: *a, q: 1.5}\n"
	g := NewWithT(t)
	g.Expect(json.Marshal(lo.Must(read(text))[0].Object)).To(MatchJSON(lo.Must(yaml.YAMLToJSON([]byte(text)))))
}

func TestEscapesThatOnlyJSONHas(t *testing.T) {
	NewWithT(t).Expect(lo.Must(read(`{"a": "\/ \\/ \ud83d\ude00 \"\n"}`))[0].Object).To(HaveKeyWithValue("a", "/ \\/ \U0001F600 \"\n"))
}

func TestBrokenFiles(t *testing.T) {
	bomb := "a0: &a0 [x, x]\n"
	for i := range 40 {
		bomb += fmt.Sprintf("a%d: &a%d [*a%d, *a%d]\n", i+1, i+1, i, i)
	}
	for name, c := range map[string]struct{ text, message string }{
		"empty":           {"", `^f.yaml: the file is empty`},
		"comments":        {"# a\n---\n", `^f.yaml: the file is empty`},
		"syntax":          {"a: 1\nb: 2\n  c: 3\n", `^f.yaml:3: not YAML or JSON`},
		"template":        {"a: 1\n{{- if .Values.b }}\nb: 2\n", `^f.yaml:2: {{- if .Values.b }} is a template that was never rendered`},
		"large":           {strings.Repeat("#", manifest.MaxSize+1), `^f.yaml: the file is over 64 MB`},
		"flat list":       {"a: 1\n---\nb: [" + strings.Repeat("1,", 4_900_000) + "]", `^f.yaml:3: this document has over 1500000`},
		"no separator":    {"{a: 1}\n{b: 2}", `^f.yaml:1: .*put a line of ---`},
		"in a stream":     {"{\"a\": 1}\n{\"a\": 2}\n{\n\"a\": 3,\n\"b\": @}", `^f.yaml:5: not YAML or JSON`},
		"later syntax":    {"---\na: 1\n---\n---\nb: 2\n  c: 3\n", `^f.yaml:6: not YAML or JSON`},
		"alias bomb":      {bomb, `^f.yaml:\d+: its aliases`},
		"large aliases":   {"a: &a " + strings.Repeat("x", 1<<16) + "\nb: [" + strings.Repeat("*a,", 2000) + "]", `its aliases`},
		"alias of itself": {"a: &a [*a]", `contains itself`},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(read(c.text)).Error().To(MatchError(MatchRegexp(c.message)))
		})
	}
}

func TestOtherFilesAreNotManifests(t *testing.T) {
	documents := lo.Must(read("just text\n---\nreplicas: 3\n---\n" + pool))
	NewWithT(t).Expect(lo.Map(documents, func(d manifest.Document, _ int) string { return fmt.Sprint(d.Place(), " ", d.IsManifest()) })).
		To(Equal([]string{"f.yaml:1 false", "f.yaml:3 false", "f.yaml:5 true"}))
}

func TestEachObjectOfAStreamKnowsItsLine(t *testing.T) {
	documents := lo.Must(read("{\n\"a\": 1\n}\n{\"a\": 2}\n---\n# b\nkind: List\nitems:\n- a: 3\n- a: 4\n---\n[1, 2, 3]"))
	NewWithT(t).Expect(lo.Map(documents, func(d manifest.Document, _ int) string { return d.Place() })).
		To(Equal([]string{"f.yaml:1", "f.yaml:4", "f.yaml:9", "f.yaml:10", "f.yaml:12"}))
}

func TestExpand(t *testing.T) {
	g := NewWithT(t)
	expanded, unset := lo.Must(read(`# $COMMENT
tags: {cluster/${A}: $A-${A}$EMPTY}
list: [${N}, "$N", $ACCOUNT, $$A, $(A), ^a$]
tricky: $TRICKY
userData: echo $A $HOME
missing: ${B}
status: $C
`))[0].Expand(environment)
	g.Expect(expanded.Object).To(Equal(map[string]any{
		"tags": map[string]any{"cluster/a": "a-a"}, "list": []any{int64(3), "3", "0123", "$A", "$(A)", "^a$"},
		"tricky": "x\nkind: $A", "userData": "echo $A $HOME", "missing": "${B}", "status": "$C",
	}))
	g.Expect(unset).To(ConsistOf(MatchError(HavePrefix("f.yaml:6: missing: the variable B is not set"))))
}

func TestMistakesNameTheirPlace(t *testing.T) {
	for _, c := range []struct{ old, new, message string }{
		{"operator:", "operater:", "f.yaml:11: spec.template.spec.requirements[0].operater: unknown field"},
		{"spec:\n  template", "Spec:\n  template", "f.yaml:5: Spec: unknown field"},
		{"720h", "30d", `f.yaml:8: spec.template.spec.expireAfter: cannot be "30d"`},
		{"[linux]", "[linux, 4]", "f.yaml:12: spec.template.spec.requirements[0].values[1]: must be text, not 4; put it in quotes"},
		{"[linux]", "linux", `f.yaml:12: spec.template.spec.requirements[0].values: must be a list, not "linux"`},
		{"general", "{a: b}", "f.yaml:4: metadata.name: must be text, not a mapping"},
		{"general", "{{ .Values.name }}", "f.yaml:4: metadata.name: {{ .Values.name }} is a template"},
		{"general", `"a-{{ name }}"`, "f.yaml:4: metadata.name: {{ name }} is a template"},
		{"general", "${B:-b}", "f.yaml:4: metadata.name: the variable B:-b is not set; only $VAR and ${VAR}"},
		{"general", "caf\xe9", "f.yaml:4: this text is in an unknown encoding"},
		{"720h", "720", "f.yaml:8: spec.template.spec.expireAfter: cannot be 720: a duration has the units"},
		{"metadata:", "kind: NodePool\nmetadata:", "f.yaml:3: kind is also on line 2"},
	} {
		document, err := lo.Must(read(strings.Replace(pool, c.old, c.new, 1)))[0].Strict(environment)
		if err == nil {
			err = document.Decode(&karpv1.NodePool{})
		}
		NewWithT(t).Expect(err).To(MatchError(HavePrefix(c.message)))
	}
}

func FuzzRead(f *testing.F) {
	for _, seed := range []string{pool, `{"kind": "List", "items": [{"a": 1}, [2]]}`, "a: &a {b: $A}\nc: {<<: [*a], d: {{ e }}}", "\xff\xfea\x00"} {
		f.Add(seed)
		random := rand.New(rand.NewPCG(3, 4))
		for range 500 { // so that plain go test tries damaged files too
			at, from := random.IntN(len(seed)), random.IntN(len(seed))
			f.Add(seed[:at] + string("{}[]&*!|>$-:#\"\n "[random.IntN(16)]) + seed[from:])
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		documents, err := read(text)
		problems := []error{err}
		for _, document := range documents {
			expanded, err := document.Strict(environment)
			problems = append(problems, err, expanded.Decode(&karpv1.NodePool{}), expanded.Part("spec").Decode(&karpv1.NodePoolSpec{}))
			expanded.DeepCopy() // panics unless every value is one that JSON has
		}
		for _, problem := range lo.Compact(problems) {
			if !strings.HasPrefix(problem.Error(), "f.yaml:") {
				t.Errorf("%v does not name the file", problem)
			}
		}
	})
}
