package file

import (
	"os"
	"syscall"
)

func identify(path string, _ os.FileInfo) identity {
	file, err := os.Open(path)
	if err != nil {
		return identity{}
	}
	defer file.Close()
	var info syscall.ByHandleFileInformation
	if syscall.GetFileInformationByHandle(syscall.Handle(file.Fd()), &info) != nil {
		return identity{}
	}
	return identity{uint64(info.VolumeSerialNumber), uint64(info.FileIndexHigh)<<32 | uint64(info.FileIndexLow)}
}
