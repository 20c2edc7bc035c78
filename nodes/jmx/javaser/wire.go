package javaser

import (
	"encoding/binary"
	"slices"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	magic       = "\xAC\xED\x00\x05"
	firstHandle = 0x7E0000
)

// The tags that begin each item of a stream.
const (
	tagNull = 0x70 + iota
	tagReference
	tagDescriptor
	tagObject
	tagString
	tagArray
	tagClass
	tagBlock
	tagEnd
	tagReset
	tagLongBlock
	tagAbort
	tagLongString
	tagProxyDescriptor
	tagEnum
)

// The flags of a class descriptor.
const (
	flagWritesMore = 1 << iota
	flagSerializable
	flagExternalizable
	flagFramed
)

// appendModifiedUTF8 spells text as Java does: by UTF-16 unit, and NUL in two bytes.
func appendModifiedUTF8(dst []byte, text string) []byte {
	var pair [2]uint16
	for _, r := range text {
		for _, unit := range utf16.AppendRune(pair[:0], r) {
			switch {
			case unit != 0 && unit < 0x80:
				dst = append(dst, byte(unit))
			case unit < 0x800:
				dst = append(dst, 0xC0|byte(unit>>6), 0x80|byte(unit&0x3F))
			default:
				dst = append(dst, 0xE0|byte(unit>>12), 0x80|byte(unit>>6&0x3F), 0x80|byte(unit&0x3F))
			}
		}
	}
	return dst
}

// decodeModifiedUTF8 gives U+FFFD for a stray byte or a surrogate with no partner.
func decodeModifiedUTF8(raw []byte) string {
	if !slices.ContainsFunc(raw, func(b byte) bool { return b >= utf8.RuneSelf }) {
		return string(raw)
	}
	units := make([]uint16, 0, len(raw))
	for len(raw) > 0 {
		unit, size := uint16(raw[0]), 1
		switch {
		case unit < 0x80:
		case unit>>5 == 0b110 && len(raw) >= 2:
			unit, size = unit&0x1F<<6|uint16(raw[1]&0x3F), 2
		case unit>>4 == 0b1110 && len(raw) >= 3:
			unit, size = unit<<12|uint16(raw[1]&0x3F)<<6|uint16(raw[2]&0x3F), 3
		default:
			unit = utf8.RuneError
		}
		units, raw = append(units, unit), raw[size:]
	}
	return string(utf16.Decode(units))
}

// CutUTF splits a string that DataOutput.writeUTF wrote from the start of a block.
func CutUTF(block []byte) (text string, rest []byte, ok bool) {
	if len(block) < 2 {
		return "", nil, false
	}
	end := 2 + int(binary.BigEndian.Uint16(block))
	if len(block) < end {
		return "", nil, false
	}
	return decodeModifiedUTF8(block[2:end]), block[end:], true
}
