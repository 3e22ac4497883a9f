package catalog

import (
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"time"
)

// snapshot/README.md credits the sources, and says how to regenerate the files.
//
//go:embed snapshot/*.json
var snapshot embed.FS

//go:embed snapshot/DATE
var snapshotDay string

// providerIDs lists the providers that the catalogue covers: those that have a file.
func providerIDs() []string {
	files, _ := fs.Glob(snapshot, "snapshot/*.json") // the pattern is valid
	ids := make([]string, len(files))
	for i, file := range files {
		ids[i] = strings.TrimSuffix(path.Base(file), ".json")
	}
	return ids
}

func readSnapshot(provider string) providerListing {
	var listed providerListing
	data, err := snapshot.ReadFile("snapshot/" + provider + ".json")
	if err == nil {
		err = json.Unmarshal(data, &listed.Models)
	}
	if err != nil {
		panic(fmt.Sprintf("the built-in catalogue of %s is broken: %v", provider, err))
	}
	return listed
}

func snapshotDate() time.Time {
	date, err := time.Parse(time.DateOnly, strings.TrimSpace(snapshotDay))
	if err != nil {
		panic(fmt.Sprintf("the built-in catalogue's date is broken: %v", err))
	}
	return date
}

// Snapshot returns all of the built-in data.
func Snapshot() Listing {
	listing := Listing{}
	for _, provider := range providerIDs() {
		listing[provider] = readSnapshot(provider)
	}
	return listing
}
