package manifest

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Document is one object of a file. Its Object is nil if it is not a mapping.
//
// Methods name a place in it by a path of keys and, for lists, indexes in decimal.
type Document struct {
	*unstructured.Unstructured
	File string

	node *yaml.Node
}

func newDocument(file string, node *yaml.Node, value any) Document {
	fields, _ := value.(map[string]any)
	return Document{Unstructured: &unstructured.Unstructured{Object: fields}, File: file, node: node}
}

// IsManifest reports whether it has an apiVersion and a kind.
func (d Document) IsManifest() bool { return d.GetAPIVersion() != "" && d.GetKind() != "" }

// Place is the file and the line on which it begins.
func (d Document) Place() string { return fmt.Sprintf("%s:%d", d.File, d.node.Line) }

// Part returns what is under a key, as a document of its own.
func (d Document) Part(key string) Document {
	_, node := child(d.node, key)
	if node == nil {
		node = &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null", Line: d.node.Line}
	}
	return newDocument(d.File, node, d.Object[key])
}

// Each returns the items of the list under a key, or else the one value there, as documents of their own.
func (d Document) Each(key string) []Document {
	part := d.Part(key)
	return flatten(nil, d.File, part.node, lo.Ternary(part.node.Tag == "!!null", nil, d.Object[key]))
}

// Errorf returns an error about the place at a path, or as near to it as the file has one.
func (d Document) Errorf(path []string, format string, values ...any) *Error {
	problem := &Error{File: d.File, Line: d.node.Line, Cause: fmt.Errorf(format, values...)}
	node := d.node
	for _, step := range path {
		if node != nil && resolved(node).Kind == yaml.SequenceNode {
			problem.Field += "[" + step + "]"
		} else {
			problem.Field = strings.TrimPrefix(problem.Field+"."+step, ".")
		}
		if node != nil {
			var key *yaml.Node
			if key, node = child(node, step); key != nil {
				problem.Line = key.Line
			}
		}
	}
	return problem
}

// Doubts returns what kubectl would take, but is hardly what was meant: a template that was never rendered, which
// is read as text, and a key that is given twice, of which the last counts.
func (d Document) Doubts() (doubts []*Error) {
	var visit func(node *yaml.Node, path []string)
	visit = func(node *yaml.Node, path []string) {
		switch node.Kind {
		case yaml.ScalarNode:
			if found := template.FindString(show.Replace(node.Value)); found != "" {
				doubts = append(doubts, d.Errorf(path, "%w", unrendered(found)))
			}
		case yaml.SequenceNode:
			for i, item := range node.Content {
				visit(item, append(path, strconv.Itoa(i)))
			}
		case yaml.MappingNode:
			lines := map[string]int{}
			for key, value := range pairs(node) {
				name := show.Replace(key.Value)
				if first, twice := lines[name]; twice && key.Tag != mergeTag {
					doubts = append(doubts, &Error{File: d.File, Line: key.Line,
						Cause: fmt.Errorf("%s is also on line %d; remove one, or put --- between two objects", name, first)})
				}
				lines[name] = key.Line
				if visit(key, append(path, name)); !verbatim(name, len(path)) && len(doubts) < mostProblems {
					visit(value, append(path, name))
				}
				if len(doubts) >= mostProblems {
					return
				}
			}
		}
	}
	visit(d.node, nil)
	return doubts
}

// mostProblems keeps a message short, and the search for each one's line quick.
const mostProblems = 10

// Error is a mistake at a place in a file. Line and Field may be missing.
type Error struct {
	File  string
	Line  int
	Field string
	Cause error
}

func (e *Error) Error() string {
	place := e.File
	if e.Line > 0 {
		place += ":" + strconv.Itoa(e.Line)
	}
	if e.Field != "" {
		place += ": " + e.Field
	}
	return place + ": " + e.Cause.Error()
}

func (e *Error) Unwrap() error { return e.Cause }

func joined(problems []*Error) error {
	var all error
	for _, problem := range problems[:min(len(problems), mostProblems)] {
		all = errors.Join(all, problem)
	}
	return all
}

func resolved(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func pairs(mapping *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		for pair := range slices.Chunk(mapping.Content, 2) {
			if !yield(resolved(pair[0]), pair[1]) {
				return
			}
		}
	}
}

// child returns the node at one step of a path, and the node on whose line it begins. Both are nil if there is none.
func child(node *yaml.Node, step string) (start, found *yaml.Node) {
	node = resolved(node)
	if i, err := strconv.Atoi(step); err == nil && node.Kind == yaml.SequenceNode && i >= 0 && i < len(node.Content) {
		return node.Content[i], node.Content[i]
	}
	if node.Kind == yaml.MappingNode {
		for key, value := range pairs(node) {
			if show.Replace(key.Value) == step && key.Tag != mergeTag {
				start, found = key, value
			}
		}
	}
	return start, found
}
