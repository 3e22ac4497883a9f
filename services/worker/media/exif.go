package media

import (
	"bytes"
	"encoding/binary"
)

// quarterTurns says how often a photo must be turned clockwise to stand upright, as its Exif data has it.
// Cameras store the pixels as the sensor saw them. An image that is mirrored too is left as it is.
func quarterTurns(data []byte) int {
	const (
		headBytes      = 64 << 10
		entryBytes     = 12
		orientationTag = 0x0112
	)
	_, tiff, found := bytes.Cut(data[:min(len(data), headBytes)], []byte("Exif\x00\x00"))
	if !found || len(tiff) < 8 {
		return 0
	}
	var order binary.ByteOrder = binary.BigEndian
	if tiff[0] == 'I' {
		order = binary.LittleEndian
	}
	directory := tiff[min(order.Uint32(tiff[4:]), uint32(len(tiff)-2)):]
	entries := directory[2:]
	for range min(int(order.Uint16(directory)), len(entries)/entryBytes) {
		if order.Uint16(entries) == orientationTag {
			return map[uint16]int{6: 1, 3: 2, 8: 3}[order.Uint16(entries[8:])]
		}
		entries = entries[entryBytes:]
	}
	return 0
}
