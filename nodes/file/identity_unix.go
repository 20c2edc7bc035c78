//go:build unix

package file

import (
	"os"
	"syscall"
)

func identify(_ string, info os.FileInfo) identity {
	stat := info.Sys().(*syscall.Stat_t)
	return identity{uint64(stat.Dev), stat.Ino} //nolint:unconvert // Dev's type differs between systems
}
