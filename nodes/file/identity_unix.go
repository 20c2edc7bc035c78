//go:build unix

package file

import (
	"os"
	"syscall"
)

// inode is the number that stays with a file when it is renamed. The device's is
// left out, since it can change between boots; the file's head tells the rest.
func inode(_ string, info os.FileInfo) uint64 { return info.Sys().(*syscall.Stat_t).Ino }
