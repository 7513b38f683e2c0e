// Package manifest reads YAML and JSON files with kubectl's libraries, and says where a mistake is.
//
// Reading fails only for a file that is broken. What else is wrong is for the caller to judge: see IsManifest,
// Expand, Doubts and Decode.
package manifest

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"

	yamlnode "go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

const (
	// MaxSize is the most bytes of a file, and of a document with its aliases written out.
	MaxSize = 64 << 20
	// maxValues bounds the lines and commas of a document, since the parsers need some 300 bytes for each value.
	maxValues = 1_500_000
)

// Causes that a caller may want to tell from the others, with errors.Is.
var (
	ErrEmpty    = errors.New("the file is empty, or has only comments")
	ErrTemplate = errors.New("a template that was never rendered")
)

// Load is Read for the file at a path.
func Load(path string) ([]Document, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return Read(path, file)
}

// Text returns the content of a file as UTF-8 with Unix line ends. Files that were joined have byte-order marks in the middle too.
func Text(name string, file io.Reader) (string, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(unicode.UTF8.NewDecoder())), MaxSize+1))
	if len(text) > MaxSize {
		err = fmt.Errorf("%s: the file is over %d MB; give only the manifests that are needed", name, MaxSize>>20)
	}
	return strings.NewReplacer("\uFEFF", "", "\r\n", "\n", "\r", "\n").Replace(string(text)), err
}

// Read returns the documents of a file that are not empty, with each list replaced by its items.
// The name is for messages.
func Read(name string, file io.Reader) (documents []Document, _ error) {
	text, err := Text(name, file)
	if err != nil {
		return nil, err
	}
	at := source{File: name}
	for sections := utilyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(text))); ; at.linesBefore++ { // the line of ---
		section, err := sections.Read()
		switch {
		case errors.Is(err, io.EOF) && len(documents) == 0:
			return nil, fmt.Errorf("%s: %w", name, ErrEmpty)
		case errors.Is(err, io.EOF):
			return documents, nil
		case err != nil:
			return nil, at.syntaxError("", err)
		}
		for _, piece := range splitJSON(string(section)) {
			if documents, err = at.parse(documents, piece); err != nil {
				return nil, err
			}
			at.linesBefore += strings.Count(piece, "\n")
		}
	}
}

// splitJSON returns each JSON object of a stream, and then whatever follows them.
func splitJSON(text string) (pieces []string) {
	stream, start := json.NewDecoder(strings.NewReader(text)), int64(0)
	for object := (json.RawMessage{}); stream.Decode(&object) == nil && utilyaml.IsJSONBuffer(object); start = stream.InputOffset() {
		pieces = append(pieces, text[start:stream.InputOffset()])
	}
	return append(pieces, text[start:])
}

// source is where a document is: the lines of its nodes count from there.
type source struct {
	File        string
	linesBefore int
}

func (s source) line(n int) string {
	return fmt.Sprintf("%s:%d", report.OneLine(s.File), s.linesBefore+n)
}

// parse takes the values from kubectl's parser, and only their lines from the one that keeps them.
func (s source) parse(documents []Document, text string) ([]Document, error) {
	if strings.Count(text, "\n")+strings.Count(text, ",")-strings.Count(text, ",\n") > maxValues {
		return nil, fmt.Errorf("%s: this document has over %d lines and values; give only what is needed, or split it with ---", s.line(1), maxValues)
	}
	hidden := template.ReplaceAllStringFunc(bracedVariable.ReplaceAllStringFunc(text, hide.Replace), hide.Replace)
	var root, more yamlnode.Node
	nodes, data := yamlnode.NewDecoder(strings.NewReader(hidden)), []byte(text)
	switch err := nodes.Decode(&root); {
	case json.Valid(data): // YAML lacks some of JSON's escapes, and then only the lines are lost
	case errors.Is(err, io.EOF):
		return documents, nil
	case err != nil:
		return nil, s.syntaxError(text, err)
	case !errors.Is(nodes.Decode(&more), io.EOF): // which kubectl's parser would drop
		return nil, s.syntaxError(text, errors.New("more follows this document; put a line of --- between the two"))
	case expandedSize(&root, map[*yamlnode.Node]int{}) > MaxSize:
		return nil, fmt.Errorf("%s: its aliases make this document too large to read; write the values out", s.line(1))
	default:
		if data, err = yaml.YAMLToJSON([]byte(hidden)); err != nil {
			return nil, s.syntaxError(text, err)
		}
		data = []byte(show.Replace(string(data)))
	}
	var value any
	if err := utiljson.Unmarshal(data, &value); err != nil {
		return nil, s.syntaxError(text, err)
	}
	return s.flatten(documents, child(&root, "0"), value), nil
}

// expandedSize counts what aliases stand for. The parser bounds their number, but not their length.
func expandedSize(node *yamlnode.Node, anchors map[*yamlnode.Node]int) int {
	size := 1 + len(node.Value) + anchors[node.Alias]
	for _, part := range node.Content {
		size = min(size+expandedSize(part, anchors), MaxSize+1)
	}
	if node.Anchor != "" {
		anchors[node] = size
	}
	return size
}

// The braces of ${VAR} and {{ templates }} are swapped for private characters, or YAML would take them for its own.
var (
	template       = regexp.MustCompile(`\{\{[^{}\n]*\}\}`)
	bracedVariable = regexp.MustCompile(`\$\{[^{}\s"']*\}`)
	hide           = strings.NewReplacer("{", "\U0010FF00", "}", "\U0010FF01")
	show           = strings.NewReplacer("\U0010FF00", "{", "\U0010FF01", "}")
)

var syntaxPlace = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)

func (s source) syntaxError(text string, err error) error {
	for i, content := range strings.Split(text, "\n") {
		content, _, _ = strings.Cut(content, "#")
		if found := template.FindString(content); found != "" {
			return fmt.Errorf("%s: %w", s.line(i+1), unrendered(found))
		}
	}
	parts := syntaxPlace.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1]) // zero if it names none
	return fmt.Errorf("%s: not YAML or JSON: %s", s.line(max(line, 1)), parts[2])
}

func unrendered(found string) error {
	return fmt.Errorf("%s is %w; give the output of helm template, or fill it in", found, ErrTemplate)
}
