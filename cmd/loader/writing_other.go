//go:build !linux

package loader

// openForWriting cannot be known here, so a file's rest must stand for it.
func openForWriting(string) bool { return false }
