package history

import (
	"encoding/json"
	"reflect"
	"slices"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// track is the growing record of one kind of object.
type track[T client.Object] struct {
	mutex   sync.RWMutex
	changes Changes[T]
	byName  map[string]Changes[T]
}

// anyTrack is a track whose kind does not matter.
type anyTrack interface {
	kind() string
	add(at time.Time, object client.Object, gone bool) bool
	addJSON(at time.Time, object json.RawMessage, gone bool) error
	entries() []entry[client.Object]
}

func kindOf[T client.Object]() string { return reflect.TypeFor[T]().Elem().Name() }

func (t *track[T]) kind() string { return kindOf[T]() }

func (t *track[T]) all() Changes[T] {
	t.mutex.RLock()
	defer t.mutex.RUnlock()
	return slices.Clip(t.changes)
}

func (t *track[T]) named(name string) Changes[T] {
	t.mutex.RLock()
	defer t.mutex.RUnlock()
	return slices.Clip(t.byName[name])
}

// add reports whether the object is of this track's kind.
func (t *track[T]) add(at time.Time, object client.Object, gone bool) bool {
	typed, ok := object.(T)
	if !ok {
		return false
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.byName == nil {
		t.byName = map[string]Changes[T]{}
	}
	change := Change[T]{At: at, Object: typed, Gone: gone, order: len(t.changes)}
	t.changes = append(t.changes, change)
	t.byName[object.GetName()] = append(t.byName[object.GetName()], change)
	return true
}

func (t *track[T]) addJSON(at time.Time, text json.RawMessage, gone bool) error {
	object, _ := reflect.TypeAssert[T](reflect.New(reflect.TypeFor[T]().Elem()))
	if err := json.Unmarshal(text, object); err != nil {
		return err
	}
	t.add(at, object, gone)
	return nil
}

func (t *track[T]) entries() []entry[client.Object] {
	var entries []entry[client.Object]
	for _, change := range t.all() {
		entries = append(entries, entry[client.Object]{At: change.At, Kind: t.kind(), Gone: change.Gone, Object: change.Object})
	}
	return entries
}
