package event

const (
	minArenaBytes = 16 << 10
	maxArenaBytes = 1 << 20
)

// Arena hands out scratch bytes that last until the next Reset. A nil Arena
// allocates from the heap.
type Arena struct{ block []byte }

// Alloc returns an empty slice with room for n bytes. Appending more is safe,
// only slower.
func (a *Arena) Alloc(n int) []byte {
	if a == nil || n > maxArenaBytes {
		return make([]byte, 0, n)
	}
	if cap(a.block)-len(a.block) < n {
		a.block = make([]byte, 0, min(max(2*cap(a.block), 2*n, minArenaBytes), maxArenaBytes))
	}
	start := len(a.block)
	a.block = a.block[:start+n]
	return a.block[start : start : start+n]
}

// Reset takes back everything that Alloc handed out.
func (a *Arena) Reset() { a.block = a.block[:0] }
