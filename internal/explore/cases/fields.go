package cases

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
)

// Field is a value in a case: an object, a field of one, or an item of a list.
type Field struct {
	// Place is unique in the case.
	Place string
	// Path has the object's kind and the keys that lead to the value, with dots. An item has the path of its list, and then [].
	Path  string
	Value any
}

// parts are in a fixed order.
func (f Field) parts() (parts []Field) {
	switch value := f.Value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			parts = append(parts, Field{f.Place + "." + key, f.Path + "." + key, value[key]})
		}
	case []any:
		for i, item := range value {
			parts = append(parts, Field{f.Place + "[" + strconv.Itoa(i) + "]", f.Path + "[]", item})
		}
	}
	return parts
}

// Fields returns all that the case has, each before its parts.
func (c Case) Fields() (all []Field) {
	var add func(Field)
	add = func(f Field) {
		all = append(all, f)
		for _, part := range f.parts() {
			add(part)
		}
	}
	for i, o := range c.Objects {
		add(Field{fmt.Sprint("object ", i), o.GetKind(), o.Object})
	}
	for i, step := range c.Steps {
		if step.Apply != nil {
			add(Field{fmt.Sprint("step ", i), step.Apply.GetKind(), step.Apply.Object})
		}
	}
	return all
}

// Filter returns a copy of the case without the fields that drop selects, and without what that leaves empty.
func (c Case) Filter(drop func(Field) bool) Case {
	c = c.Clone()
	var gone []Object
	filter := func(place string, o Object) (kept bool) {
		named, hadSpec := Named(o), o.Object["spec"] != nil && !Supports(o)
		rest, _ := prune(Field{place, o.GetKind(), o.Object}, drop).(map[string]any)
		if o.Object = rest; rest == nil || hadSpec && rest["spec"] == nil {
			o.Object = named.Object
			return false
		}
		return true
	}
	for i, o := range c.Objects {
		if !filter(fmt.Sprint("object ", i), o) {
			gone = append(gone, o)
		}
	}
	var steps []Step
	for i, step := range c.Steps {
		if creates := c.Creates(i); step.Apply == nil || filter(fmt.Sprint("step ", i), step.Apply) {
			steps = append(steps, step)
		} else if creates {
			gone = append(gone, step.Apply)
		}
	}
	c.Steps = steps
	for _, o := range gone {
		c.Drop(o)
	}
	return c
}

// prune returns nil for a value of which nothing is left.
func prune(f Field, drop func(Field) bool) any {
	if drop(f) {
		return nil
	}
	switch value := f.Value.(type) {
	case map[string]any:
		kept := map[string]any{}
		for _, part := range f.parts() {
			if rest := prune(part, drop); rest != nil || part.Value == nil && !drop(part) { // in a patch, null removes a field
				kept[strings.TrimPrefix(part.Path, f.Path+".")] = rest
			}
		}
		if len(kept) == 0 && len(value) > 0 {
			return nil
		}
		return kept
	case []any:
		kept := []any{}
		for _, part := range f.parts() {
			if rest := prune(part, drop); rest != nil {
				kept = append(kept, rest)
			}
		}
		if len(kept) == 0 && len(value) > 0 && !strings.HasSuffix(f.Path, ".requirements") { // which must be there, if empty
			return nil
		}
		return kept
	}
	return f.Value
}

// Has reports whether the case has a field. That is written as the end of its path, such as minDomains, limits.nodes or
// DaemonSet. With a value, as in operator=DoesNotExist, it stands for whatever has that field. With *2
// after it, the objects must have it twice before any step. With an index, as in nodeSelectorTerms[1], it is that item.
func (c Case) Has(field string) bool {
	if field, twice := strings.CutSuffix(field, "*2"); twice {
		return lo.CountBy(Case{Objects: c.Objects}.Fields(), func(f Field) bool { return f.is(field) }) >= 2
	}
	return slices.ContainsFunc(c.Fields(), func(f Field) bool { return f.is(field) })
}

// Without returns a copy of the case that nowhere has a field, which is written as for Has.
func (c Case) Without(field string) Case {
	return c.Filter(func(f Field) bool { return f.is(strings.TrimSuffix(field, "*2")) })
}

func (f Field) is(field string) bool {
	path, wanted, hasValue := strings.Cut(field, "=")
	ends := func(whole string) bool { return strings.HasSuffix("."+strings.ReplaceAll(whole, "[]", ""), "."+path) }
	if !hasValue {
		return ends(f.Path) || strings.HasSuffix(path, "]") && strings.HasSuffix(f.Place, "."+path)
	}
	fields, _ := f.Value.(map[string]any)
	for key, value := range fields {
		if strings.HasSuffix(path, key) && ends(f.Path+"."+key) && fmt.Sprint(value) == wanted {
			return true
		}
	}
	return false
}

// Supports reports whether an object is there only because others name it. Without it they would break in another way.
func Supports(o Object) bool {
	return slices.Contains([]string{
		"KWOKNodeClass", "Namespace", "ServiceAccount", "StorageClass", "PersistentVolumeClaim", "PersistentVolume", "PriorityClass",
		"RuntimeClass", "PodTemplate", "DeviceClass", "ResourceClaim", "ResourceClaimTemplate",
	}, o.GetKind())
}

// WithoutUnused drops the supporting objects that no object of another kind names.
func (c Case) WithoutUnused() Case {
	for _, o := range c.Objects {
		// A claim need not name the default StorageClass.
		used := !Supports(o) || o.GetKind() == "StorageClass" && len(o.GetAnnotations()) > 0
		if !used && !slices.ContainsFunc(c.Applied(), func(user Object) bool { return names(user, o) }) {
			c.Drop(o)
			return c.WithoutUnused()
		}
	}
	return c
}

func names(user, o Object) bool {
	apart := user.GetNamespace() != "" && o.GetNamespace() != "" && user.GetNamespace() != o.GetNamespace()
	if apart || user.GetKind() == o.GetKind() {
		return false
	}
	return slices.ContainsFunc(Case{Objects: []Object{user}}.Fields(), func(f Field) bool {
		name, _ := f.Value.(string)
		return name == o.GetName() && !strings.HasSuffix(f.Path, ".metadata.name") && (o.GetKind() == "Namespace") == strings.Contains(f.Path, ".namespace")
	})
}
