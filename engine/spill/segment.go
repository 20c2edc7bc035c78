package spill

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"

	"github.com/dataflow/dataflow/engine/event"
)

// A segment file is a header and then records. All numbers are little-endian,
// and checksums are CRC-32C.
//
//	header  "dfspill", version (1 byte), start (8), checksum of start (4)
//	record  payload length (4), checksum of payload (4), checksum of those 8 bytes (4), payload
//
// start is the offset of the first record that is not finished.
const (
	// Version is the format version of segment files.
	Version = 1

	magic             = "dfspill"
	startOffset       = len(magic) + 1
	headerBytes       = startOffset + 12
	recordHeaderBytes = 12
	extension         = ".spill"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// seal appends the checksum of the last 8 bytes, and sealed tests 12 such bytes.
func seal(b []byte) []byte {
	return binary.LittleEndian.AppendUint32(b, crc32.Checksum(b[len(b)-8:], castagnoli))
}

func sealed(b []byte) bool {
	return crc32.Checksum(b[:8], castagnoli) == binary.LittleEndian.Uint32(b[8:])
}

func appendStart(dst []byte, start int64) []byte {
	return seal(binary.LittleEndian.AppendUint64(dst, uint64(start)))
}

func appendHeader(dst []byte) []byte {
	return appendStart(append(append(dst, magic...), Version), int64(headerBytes))
}

func appendRecord(dst []byte, events []event.Event) []byte {
	start := len(dst)
	dst = appendEvents(append(dst, make([]byte, recordHeaderBytes)...), events)
	payload := dst[start+recordHeaderBytes:]
	header := binary.LittleEndian.AppendUint32(dst[start:start], uint32(len(payload)))
	seal(binary.LittleEndian.AppendUint32(header, crc32.Checksum(payload, castagnoli)))
	return dst
}

type segment struct {
	id      uint64
	path    string
	size    int64
	next    int64 // offset of the first record that has not been read
	damaged bool
	file    *os.File // open while the segment is being written or read
}

func segmentPath(dir string, id uint64) string {
	return filepath.Join(dir, fmt.Sprintf("%016x%s", id, extension))
}

// inspect reads a segment's header. If that is torn or damaged, reading starts
// at the first record, which at worst repeats events.
func inspect(dir string, id uint64) (*segment, error) {
	s := &segment{id: id, path: segmentPath(dir, id), next: int64(headerBytes)}
	if err := s.open(); err != nil {
		return nil, err
	}
	defer s.close()
	header := make([]byte, headerBytes)
	if _, err := s.file.ReadAt(header, 0); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if version := header[len(magic)]; string(header[:len(magic)]) == magic && version > Version {
		return nil, fmt.Errorf("%s has format version %d, and this release reads up to %d: run a newer release", s.path, version, Version)
	}
	if start := header[startOffset:]; sealed(start) {
		s.next = max(s.next, int64(binary.LittleEndian.Uint64(start)))
	}
	var err error
	s.size, err = s.file.Seek(0, io.SeekEnd)
	return s, err
}

func (s *segment) open() (err error) {
	if s.file == nil {
		s.file, err = os.OpenFile(s.path, os.O_RDWR|os.O_CREATE, 0o600)
	}
	return err
}

func (s *segment) close() {
	if s.file != nil {
		_ = s.file.Close() // every record was synced when it was written
		s.file = nil
	}
}

// write appends and syncs. If it fails, it takes back what it wrote.
func (s *segment) write(records []byte) error {
	err := s.open()
	if err != nil {
		return err
	}
	if _, err = s.file.WriteAt(records, s.size); err == nil {
		err = s.file.Sync()
	}
	if err != nil {
		return errors.Join(err, s.file.Truncate(s.size))
	}
	s.size += int64(len(records))
	return nil
}

// DamageError says that a part of a segment could not be read, and was passed over.
type DamageError struct {
	Path          string
	Offset, Bytes int64
	// Torn means that it is the end of a write that never completed, and so was
	// never acknowledged.
	Torn bool
}

func (e *DamageError) Error() string {
	if e.Torn {
		return fmt.Sprintf("cut %d bytes of an unfinished write from the end of %s", e.Bytes, e.Path)
	}
	return fmt.Sprintf("%d bytes at offset %d of %s are damaged: the file will be kept as %[3]s.damaged", e.Bytes, e.Offset, e.Path)
}

// read reads the next record into buffer, which it may grow.
func (s *segment) read(buffer *[]byte) (*event.Block, error) {
	if err := s.open(); err != nil {
		return nil, err
	}
	left, header := s.size-s.next, make([]byte, recordHeaderBytes)
	if left < recordHeaderBytes {
		return nil, s.passOver(left, true)
	}
	if _, err := s.file.ReadAt(header, s.next); err != nil {
		return nil, err
	}
	size := recordHeaderBytes + int64(binary.LittleEndian.Uint32(header))
	if !sealed(header) || size > left {
		// A file can grow before its bytes reach the disk, and then reads as zeros.
		return nil, s.passOver(left, sealed(header) || [recordHeaderBytes]byte(header) == [recordHeaderBytes]byte{})
	}
	*buffer = append((*buffer)[:0], make([]byte, size-recordHeaderBytes)...)
	if _, err := s.file.ReadAt(*buffer, s.next+recordHeaderBytes); err != nil {
		return nil, err
	}
	if crc32.Checksum(*buffer, castagnoli) != binary.LittleEndian.Uint32(header[4:]) {
		return nil, s.passOver(size, false)
	}
	block, err := decodeEvents(*buffer)
	if err != nil {
		return nil, s.passOver(size, false)
	}
	s.next += size
	return block, nil
}

func (s *segment) passOver(bytes int64, torn bool) error {
	s.next, s.damaged = s.next+bytes, s.damaged || !torn
	return &DamageError{Path: s.path, Offset: s.next - bytes, Bytes: bytes, Torn: torn}
}
