package record

import (
	"maps"
	"slices"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

// The bounds of Run.files, which is stored and sent with every change of its run.
const (
	maxListedFiles     = 1000
	maxListedPathBytes = 64 << 10
)

// A FileRoom counts what a list of files holds.
type FileRoom struct{ files, pathBytes int }

// Take reports whether the list has room for another path, and if so counts it.
func (r *FileRoom) Take(path string) bool {
	if r.files == maxListedFiles || r.pathBytes+len(path) > maxListedPathBytes {
		return false
	}
	r.files++
	r.pathBytes += len(path)
	return true
}

// ApplyFileChanges gives the root of a tree a new list of files. Once that is full, it keeps those that came first.
func ApplyFileChanges(root *broodv1.Run, changes *busv1.FileChanges) {
	listed := make(map[string]*broodv1.MadeFile, len(root.GetFiles()))
	for _, file := range root.GetFiles() {
		listed[file.GetPath()] = file
	}
	for _, path := range changes.GetRemoved() {
		delete(listed, path)
	}
	var room FileRoom
	for path := range listed {
		room.Take(path)
	}
	for _, file := range changes.GetMade() {
		if listed[file.GetPath()] != nil || room.Take(file.GetPath()) {
			listed[file.GetPath()] = file
		} else {
			root.FilesCut = true
		}
	}
	root.FilesCut = root.GetFilesCut() || changes.GetCut()
	root.Files = make([]*broodv1.MadeFile, 0, len(listed))
	for _, path := range slices.Sorted(maps.Keys(listed)) {
		root.Files = append(root.Files, listed[path])
	}
}
