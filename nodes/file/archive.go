package file

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strings"

	"github.com/klauspost/compress/gzip"
)

// An archive is a rotated file that gzip has packed. The patterns never find one: it
// is read only for the lines that a followed file took with it.
const archiveSuffix = ".gz"

func isArchive(name string) bool { return strings.HasSuffix(name, archiveSuffix) }

// isBeingPacked holds for an archive whose original is still there.
func isBeingPacked(name string) bool {
	original, packed := strings.CutSuffix(name, archiveSuffix)
	if !packed {
		return false
	}
	_, err := os.Stat(original)
	return err == nil
}

var errDamaged = errors.New("the archive is damaged or cut short")

// contentFrom reads what a file holds from an offset on, unpacked if it is an archive.
func contentFrom(file *os.File, offset int64) (io.Reader, error) {
	if !isArchive(file.Name()) {
		// A pipe cannot seek, and is at its start anyway.
		if _, err := file.Seek(offset, io.SeekStart); err != nil && offset > 0 {
			return nil, err
		}
		return file, nil
	}
	content, err := gzip.NewReader(io.NewSectionReader(file, 0, math.MaxInt64))
	if err == nil {
		_, err = io.CopyN(io.Discard, content, offset)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errDamaged, err)
	}
	return unpacker{content}, nil
}

// unpacker marks the errors of an archive, which reading again would not mend.
type unpacker struct{ io.Reader }

func (u unpacker) Read(p []byte) (int, error) {
	n, err := u.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("%w: %w", errDamaged, err)
	}
	return n, err
}
