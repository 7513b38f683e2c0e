package manifest

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

const (
	// aliasBudget is about how many bytes the aliases of a file may stand for.
	aliasBudget = MaxSize
	maxDepth    = 200
	mergeTag    = "!!merge"
)

// values turns YAML's nodes into what an unstructured object may hold, as kubectl would read them.
type values struct {
	file string
	// fill, if set, rewrites every key and text that is not verbatim.
	fill    func(text string, line int) string
	budget  int
	aliases int
}

func newValues(file string, fill func(string, int) string) *values {
	return &values{file: file, fill: fill, budget: aliasBudget}
}

// verbatim keys hold scripts, or what the API server wrote. Their $ and {{ are not ours.
func verbatim(key string, depth int) bool {
	return (key == "status" && depth == 0) || key == "userData" || key == "managedFields" || key == "kubectl.kubernetes.io/last-applied-configuration"
}

func (v *values) of(node *yaml.Node, depth int, asItIs bool) (any, error) {
	if v.aliases > 0 {
		v.budget -= 32 + len(node.Value)
	}
	if v.budget < 0 || depth > maxDepth {
		return nil, v.fail(node, errors.New("its aliases or nesting make the file too large to read; write the values out"))
	}
	switch node.Kind {
	case yaml.AliasNode:
		v.aliases++
		defer func() { v.aliases-- }()
		return v.of(node.Alias, depth+1, asItIs)
	case yaml.MappingNode:
		return v.mapping(node, depth, asItIs)
	case yaml.SequenceNode:
		items := make([]any, len(node.Content))
		for i, item := range node.Content {
			var err error
			if items[i], err = v.of(item, depth+1, asItIs); err != nil {
				return nil, err
			}
		}
		return items, nil
	default:
		return v.scalar(node, asItIs)
	}
}

func (v *values) mapping(node *yaml.Node, depth int, asItIs bool) (map[string]any, error) {
	fields := map[string]any{}
	for key, content := range pairs(node) {
		if key.Kind != yaml.ScalarNode {
			return nil, v.fail(key, errors.New("a key must be text"))
		}
		if v.aliases > 0 {
			v.budget -= len(key.Value)
		}
		name, err := v.text(key, asItIs)
		if err != nil {
			return nil, err
		}
		value, err := v.of(content, depth+1, asItIs || verbatim(name, depth))
		switch {
		case err != nil:
			return nil, err
		case key.Tag != mergeTag:
			fields[name] = value
		case !merge(fields, value):
			return nil, v.fail(key, errors.New("<< must be given a mapping, or a list of them"))
		}
	}
	return fields, nil
}

func merge(into map[string]any, from any) bool {
	sources, several := from.([]any)
	if !several {
		sources = []any{from}
	}
	for _, source := range sources {
		fields, ok := source.(map[string]any)
		if !ok {
			return false
		}
		for name, value := range fields {
			if _, taken := into[name]; !taken {
				into[name] = value
			}
		}
	}
	return true
}

func (v *values) text(node *yaml.Node, asItIs bool) (string, error) {
	text := show.Replace(node.Value)
	if strings.ContainsRune(text, utf8.RuneError) {
		return "", v.fail(node, errors.New("this text is in an unknown encoding; save the file as UTF-8"))
	}
	if v.fill != nil && !asItIs {
		text = v.fill(text, node.Line)
	}
	return text, nil
}

// oldBooleans are those of YAML 1.1, which kubectl reads.
var oldBooleans = map[string]bool{
	"y": true, "Y": true, "yes": true, "Yes": true, "YES": true, "on": true, "On": true, "ON": true,
	"n": false, "N": false, "no": false, "No": false, "NO": false, "off": false, "Off": false, "OFF": false,
}

func (v *values) scalar(node *yaml.Node, asItIs bool) (any, error) {
	unquoted := node.Style == 0
	if truth, found := oldBooleans[node.Value]; found && unquoted {
		return truth, nil
	}
	switch node.Tag {
	case "!!null":
		return nil, nil
	case "!!bool", "!!int", "!!float":
		return v.number(node)
	}
	text, err := v.text(node, asItIs)
	if unquoted && text != show.Replace(node.Value) {
		return typed(text), err
	}
	return text, err
}

func (v *values) number(node *yaml.Node) (any, error) {
	var value any
	if err := node.Decode(&value); err != nil {
		return nil, v.fail(node, err)
	}
	switch number := value.(type) {
	case int:
		return int64(number), nil
	case uint64:
		return float64(number), nil
	case float64:
		if math.IsInf(number, 0) || math.IsNaN(number) {
			return nil, v.fail(node, fmt.Errorf("%s is not a number that JSON has; put it in quotes", node.Value))
		}
	}
	return value, nil
}

func (v *values) fail(node *yaml.Node, cause error) error {
	return &Error{File: v.file, Line: node.Line, Cause: cause}
}
