package transport

import "strings"

// HollowSegments counts the parts of a path that name nothing, and which servers
// and file systems drop or climb by. An event must not be able to add one.
func HollowSegments(path string) (n int) {
	for segment := range strings.SplitSeq(path, "/") {
		if segment == "" || segment == "." || segment == ".." {
			n++
		}
	}
	return n
}
