package javaser

// The tags of java.util.CollSer, which stands in for List.of, Set.of and Map.of.
const (
	immutableCollection = "java.util.CollSer"
	immutableMapTag     = 3
)

// List returns the members of one of the JDK's lists, sets or queues, or of a subclass.
func (v *Value) List() (members []*Value, ok bool) {
	v = v.unwrap("c", "java.util.Collections$UnmodifiableCollection", "java.util.Collections$SynchronizedCollection")
	for c := v.objectClass(); c != nil; c = c.Super {
		switch c.Name {
		case "java.util.ArrayList", "java.util.LinkedList", "java.util.ArrayDeque", "java.util.HashSet",
			"java.util.concurrent.CopyOnWriteArrayList":
			return skip(v.Written(c.Name), 1) // the size
		case "java.util.TreeSet":
			return skip(v.Written(c.Name), 2) // the comparator and the size
		case "java.util.Arrays$ArrayList":
			return v.Field("a").Elements(), true
		case "java.util.Vector":
			slots := v.Field("elementData").Elements()
			return slots[:min(uint64(v.Field("elementCount").Int()), uint64(len(slots)))], true
		case "java.util.Collections$SingletonList", "java.util.Collections$SingletonSet":
			return []*Value{v.Field("element")}, true
		case "java.util.Collections$EmptyList", "java.util.Collections$EmptySet":
			return nil, true
		case immutableCollection:
			members, ok = skip(v.Written(c.Name), 1)
			return members, ok && byte(v.Field("tag").Int()) != immutableMapTag
		}
	}
	return nil, false
}

// Map returns the keys and values, in turn, of one of the JDK's maps or of a subclass.
func (v *Value) Map() (pairs []*Value, ok bool) {
	v = v.unwrap("m", "java.util.Collections$UnmodifiableMap", "java.util.Collections$SynchronizedMap")
	for c := v.objectClass(); c != nil && !ok; c = c.Super {
		switch c.Name {
		case "java.util.HashMap", "java.util.TreeMap", "java.util.Hashtable", "java.util.EnumMap", "java.util.IdentityHashMap":
			pairs, ok = skip(v.Written(c.Name), 1) // the size
		case "java.util.concurrent.ConcurrentHashMap":
			pairs = v.Written(c.Name)
			pairs, ok = pairs[:max(len(pairs)-2, 0)], true // two nulls end it
		case "java.util.Collections$SingletonMap":
			pairs, ok = []*Value{v.Field("k"), v.Field("v")}, true
		case "java.util.Collections$EmptyMap":
			ok = true
		case immutableCollection:
			pairs, ok = skip(v.Written(c.Name), 1)
			ok = ok && byte(v.Field("tag").Int()) == immutableMapTag
		}
	}
	return pairs, ok && len(pairs)%2 == 0
}

func (v *Value) objectClass() *Class {
	if v.Kind() != Object {
		return nil
	}
	return v.class
}

// unwrap follows a field from views of a collection to the collection itself.
func (v *Value) unwrap(field, unmodifiable, synchronized string) *Value {
	for depth := 0; depth < MaxDepth && (v.Is(unmodifiable) || v.Is(synchronized)); depth++ {
		v = v.Field(field)
	}
	return v
}

func skip(items []*Value, n int) ([]*Value, bool) {
	if len(items) < n {
		return nil, false
	}
	return items[n:], true
}
