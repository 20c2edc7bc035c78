package file

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/dataflow/dataflow/engine"
)

const (
	checkpointVersion = 1
	// headBytes is how much of a file's start is used to know it again.
	headBytes = 1024
)

// checkpoint is what is stored for one source.
type checkpoint struct {
	Version int        `json:"version"`
	Files   []position `json:"files"`
}

// position is the finished prefix of one file. An inode alone would not identify
// the file: it stays through a truncation, and is reused after a removal.
type position struct {
	Path  string `json:"path"`
	Inode uint64 `json:"inode"`
	Head  head   `json:"head"`
	place
}

type head struct {
	Length int    `json:"length"`
	CRC    uint32 `json:"crc32"`
}

// readHead sums up a file's first bytes, up to length of them.
func readHead(file *os.File, length int) (_ head, err error) {
	var content io.Reader = io.NewSectionReader(file, 0, headBytes)
	if isArchive(file.Name()) {
		if content, err = contentFrom(file, 0); err != nil {
			return head{}, err
		}
	}
	start, err := io.ReadAll(io.LimitReader(content, int64(min(length, headBytes))))
	return head{len(start), crc32.ChecksumIEEE(start)}, err
}

func checkpointPath(env *engine.Env) string {
	return filepath.Join(env.Dir, "positions", env.Node+".json")
}

// loadCheckpoint returns nil if there is none yet.
func loadCheckpoint(path string) (*checkpoint, error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var saved checkpoint
	if err := json.Unmarshal(content, &saved); saved.Version > checkpointVersion {
		return nil, fmt.Errorf("%s has format version %d, and this release reads up to %d: run a newer release", path, saved.Version, checkpointVersion)
	} else if err != nil {
		return nil, fmt.Errorf("%s is damaged (%w): remove it to read the files again from their start", path, err)
	}
	return &saved, nil
}
