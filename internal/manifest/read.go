// Package manifest reads YAML and JSON files as people save them, and says where a mistake is.
//
// Reading fails only for a file that is broken. What else is wrong is for the caller to judge: see IsManifest,
// Expand, Doubts and Decode.
package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize is the most bytes of a file.
const MaxSize = 10 << 20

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

// Read returns the documents of a file that are not empty, with each list replaced by its items.
// The name is for messages.
func Read(name string, file io.Reader) ([]Document, error) {
	raw, err := io.ReadAll(io.LimitReader(file, MaxSize+1))
	if err != nil {
		return nil, err
	}
	if len(raw) > MaxSize {
		return nil, &Error{File: name, Cause: fmt.Errorf("the file is over %d MB; give only the manifests that are needed", MaxSize>>20)}
	}
	text, _, err := transform.String(unicode.BOMOverride(unicode.UTF8.NewDecoder()), string(raw))
	if err != nil {
		return nil, &Error{File: name, Cause: err}
	}

	var documents []Document
	reader := newValues(name, nil)
	for decoder := yaml.NewDecoder(strings.NewReader(hideBraces(plainEscapes(text)))); ; {
		var root yaml.Node
		if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, syntaxError(name, text, err)
		}
		value, err := reader.of(root.Content[0], 0, false)
		if err != nil {
			return nil, err
		}
		documents = flatten(documents, name, root.Content[0], value)
	}
	if len(documents) == 0 {
		return nil, &Error{File: name, Cause: ErrEmpty}
	}
	return documents, nil
}

func flatten(documents []Document, file string, node *yaml.Node, value any) []Document {
	switch value := value.(type) {
	case nil:
		return documents
	case []any:
		for i, item := range value {
			documents = flatten(documents, file, resolved(node).Content[i], item)
		}
		return documents
	}
	document := newDocument(file, node, value)
	if _, items := child(node, "items"); items != nil && strings.HasSuffix(document.GetKind(), "List") {
		return flatten(documents, file, items, document.Object["items"])
	}
	return append(documents, document)
}

var (
	template    = regexp.MustCompile(`\{\{[^{}\n]*\}\}`)
	placeholder = regexp.MustCompile(`\$\{[^{}\s"']*\}|` + template.String())
	hide        = strings.NewReplacer("{", "\U0010FF00", "}", "\U0010FF01")
	show        = strings.NewReplacer("\U0010FF00", "{", "\U0010FF01", "}")
)

// hideBraces swaps the braces of ${VAR} and {{ templates }} for private characters, or YAML would take them for its own.
func hideBraces(text string) string { return placeholder.ReplaceAllStringFunc(text, hide.Replace) }

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// plainEscapes rewrites the strings of a JSON file, in place, since the YAML parser knows neither \/ nor surrogate pairs.
func plainEscapes(text string) string {
	if !json.Valid([]byte(text)) {
		return text
	}
	return jsonString.ReplaceAllStringFunc(text, func(quoted string) (plain string) {
		if !strings.Contains(quoted, `\`) || json.Unmarshal([]byte(quoted), &plain) != nil {
			return quoted
		}
		return strconv.Quote(plain)
	})
}

var syntaxPlace = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)

func syntaxError(name, text string, err error) error {
	parts := syntaxPlace.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1]) // zero if it names none
	for i, content := range strings.Split(text, "\n") {
		content, _, _ = strings.Cut(content, "#")
		if found := template.FindString(content); found != "" {
			return &Error{File: name, Line: i + 1, Cause: fmt.Errorf("%w (%w)", unrendered(found), err)}
		}
	}
	return &Error{File: name, Line: line, Cause: fmt.Errorf("not YAML or JSON: %s", parts[2])}
}

func unrendered(found string) error {
	return fmt.Errorf("%s is %w; give the output of helm template, or fill it in", found, ErrTemplate)
}
