package manifest

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Document is one object of a file. Its Object is nil if it is not a mapping.
//
// Methods name a place in it by a path of keys and, for lists, indexes in decimal.
type Document struct {
	*unstructured.Unstructured
	source

	node *yaml.Node
}

func (s source) document(node *yaml.Node, value any) Document {
	fields, _ := value.(map[string]any)
	return Document{&unstructured.Unstructured{Object: fields}, s, node}
}

// flatten appends a value, or the items of a list of objects.
func (s source) flatten(documents []Document, node *yaml.Node, value any) []Document {
	items, isList := value.([]any)
	switch d := s.document(node, value); {
	case value == nil:
	case isList && (len(items) == 0 || slices.ContainsFunc(items, func(item any) bool { return s.document(node, item).Object != nil })):
		for i, item := range items {
			documents = s.flatten(documents, child(node, strconv.Itoa(i)), item)
		}
	case strings.HasSuffix(d.GetKind(), "List") && d.Object["items"] != nil:
		return s.flatten(documents, child(node, "items"), d.Object["items"])
	default:
		return append(documents, d)
	}
	return documents
}

// IsManifest reports whether it has an apiVersion and a kind.
func (d Document) IsManifest() bool { return d.GetAPIVersion() != "" && d.GetKind() != "" }

// Place is the file and the line on which it begins.
func (d Document) Place() string { return d.line(d.node.Line) }

// Part returns what is under a key, as a document of its own.
func (d Document) Part(key string) Document { return d.document(child(d.node, key), d.Object[key]) }

// Each returns the items of the list under a key, or else the one value there, as documents of their own.
func (d Document) Each(key string) []Document {
	return d.flatten(nil, child(d.node, key), d.Object[key])
}

// Locate returns the file and line at a path, or as near to it as the file has one, and the path as text.
func (d Document) Locate(path []string) (place, field string) {
	node := d.node
	for _, step := range path {
		if node.Kind == yaml.SequenceNode {
			field += "[" + step + "]"
		} else {
			field += "." + step
		}
		node = child(node, step)
	}
	return d.line(node.Line), strings.TrimPrefix(field, ".")
}

// Errorf returns an error that begins with the place at a path.
func (d Document) Errorf(path []string, format string, values ...any) error {
	place, field := d.Locate(path)
	return fmt.Errorf("%s: %w", strings.TrimSuffix(place+": "+field, ": "), fmt.Errorf(format, values...))
}

// Doubts returns what kubectl would take, but is hardly what was meant: a template that was never rendered, which
// is read as text, text in an unknown encoding, and a key that is given twice, of which the last counts.
func (d Document) Doubts() (doubts []error) {
	var visit func(node *yaml.Node, path []string)
	visit = func(node *yaml.Node, path []string) {
		if found := template.FindString(show.Replace(node.Value)); found != "" && !verbatim(path) {
			doubts = append(doubts, d.Errorf(path, "%w", unrendered(found)))
		} else if strings.ContainsRune(node.Value, utf8.RuneError) {
			doubts = append(doubts, fmt.Errorf("%s: this text is in an unknown encoding; save the file as UTF-8", d.line(node.Line)))
		}
		lines := map[string]int{}
		for i := 0; i < len(node.Content) && len(doubts) < mostProblems; i++ {
			part, step := node.Content[i], strconv.Itoa(i)
			if node.Kind == yaml.MappingNode {
				step = show.Replace(node.Content[i-i%2].Value) // keys and values alternate
			}
			if node.Kind == yaml.MappingNode && i%2 == 0 && step != mergeKey {
				if first, twice := lines[step]; twice {
					doubts = append(doubts, fmt.Errorf("%s: %s is also on line %d; remove one, or put --- between two objects", d.line(part.Line), step, first))
				}
				lines[step] = d.linesBefore + part.Line
			}
			visit(part, append(path, step))
		}
	}
	visit(d.node, nil)
	return doubts
}

const (
	// mostProblems keeps a message short, and the search for each one's line quick.
	mostProblems = 10
	mergeKey     = "<<"
)

// child returns the node at one step of a path, with the line of its key. If there is none, it has only a line nearby.
func child(node *yaml.Node, step string) *yaml.Node {
	found := yaml.Node{Line: max(node.Line, 1)}
	if node.Kind == yaml.MappingNode {
		for pair := range slices.Chunk(node.Content, 2) {
			if key := show.Replace(pair[0].Value); key == step {
				found = *resolved(pair[1])
				found.Line = pair[0].Line
			} else if key == mergeKey && found.Kind == 0 {
				found = *child(resolved(pair[1]), step)
			}
		}
	} else if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(node.Content) {
		return resolved(node.Content[i])
	}
	return &found
}

func resolved(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}
