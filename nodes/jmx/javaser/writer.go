package javaser

import (
	"encoding/binary"
	"math"
)

// AppendHeader begins a stream.
func AppendHeader(dst []byte) []byte { return append(dst, magic...) }

// AppendBlock appends primitive data of at most 255 bytes.
func AppendBlock(dst, data []byte) []byte {
	return append(append(dst, tagBlock, byte(len(data))), data...)
}

// AppendNull appends null.
func AppendNull(dst []byte) []byte { return append(dst, tagNull) }

// AppendString appends a java.lang.String.
func AppendString(dst []byte, text string) []byte {
	var scratch [128]byte
	encoded := appendModifiedUTF8(scratch[:0], text)
	if len(encoded) > math.MaxUint16 {
		return append(binary.BigEndian.AppendUint64(append(dst, tagLongString), uint64(len(encoded))), encoded...)
	}
	return append(binary.BigEndian.AppendUint16(append(dst, tagString), uint16(len(encoded))), encoded...)
}

// AppendStrings appends a String[].
func AppendStrings(dst []byte, texts ...string) []byte {
	dst = appendDescriptor(append(dst, tagArray), "[Ljava.lang.String;", -5921575005990323385, flagSerializable)
	dst = binary.BigEndian.AppendUint32(dst, uint32(len(texts)))
	for _, text := range texts {
		dst = AppendString(dst, text)
	}
	return dst
}

// AppendObjectName appends a javax.management.ObjectName.
func AppendObjectName(dst []byte, name string) []byte {
	dst = appendDescriptor(append(dst, tagObject), "javax.management.ObjectName", 1081892073854801359, flagSerializable|flagWritesMore)
	return append(AppendString(dst, name), tagEnd)
}

// appendDescriptor describes a class with no fields and no superclass.
func appendDescriptor(dst []byte, name string, serialVersion int64, flags byte) []byte {
	dst = append(binary.BigEndian.AppendUint16(append(dst, tagDescriptor), uint16(len(name))), name...)
	dst = binary.BigEndian.AppendUint64(dst, uint64(serialVersion))
	// RMI annotates every class with its codebase, which here is null.
	const codebase, superclass = tagNull, tagNull
	return append(dst, flags, 0, 0, codebase, tagEnd, superclass)
}
