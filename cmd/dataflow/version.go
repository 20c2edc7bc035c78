package main

import (
	"fmt"
	"runtime"
	"runtime/debug"
)

// release is set by the linker in a released build.
var release string

// version is what a bug report needs. Go names any other build after its module version or commit.
func version() string {
	name := release
	if info, ok := debug.ReadBuildInfo(); name == "" && ok {
		name = info.Main.Version
	}
	return fmt.Sprintf("%s %s/%s %s", name, runtime.GOOS, runtime.GOARCH, runtime.Version())
}
