package folder

// CountedBytes is what an entry of this size takes of its user's limit. An empty file or a directory counts
// too, so that the limit bounds their number.
func CountedBytes(size int64) int64 { return max(size, 4<<10) }

// CountedBytesBelow adds up all that lies in a directory on the disk, which may be missing.
func CountedBytesBelow(dir string) (bytes int64, err error) {
	err = Scanner{
		Visit: func(_ string, stamp Stamp) { bytes += CountedBytes(stamp.Size) },
		Enter: func(string, []string) bool { return true },
	}.Scan(dir)
	return bytes, unlessVanished(err)
}
