// Command regenerate updates the built-in catalogue. Run it from the repository's root:
//
//	go run ./internal/catalog/regenerate [URL|FILE]
//
// Models that the source no longer lists are kept, since some configs still name them.
package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/brood-agents/brood/internal/catalog"
)

func main() {
	dir := flag.String("dir", "internal/catalog/snapshot", "the `folder` to write")
	date := flag.String("date", time.Now().UTC().Format(time.DateOnly), "the `day` that the source is from")
	flag.Parse()
	log.SetFlags(0)
	err := regenerate(cmp.Or(flag.Arg(0), catalog.DefaultSource), *dir, *date)
	if err != nil {
		log.Fatal(err)
	}
}

func regenerate(source, dir, date string) error {
	_, err := time.Parse(time.DateOnly, date)
	if err != nil {
		return err
	}
	fresh, faults, err := catalog.Read(context.Background(), source)
	if err != nil {
		return fmt.Errorf("%s: %w", source, err)
	}
	for _, fault := range faults {
		log.Print("left out ", fault)
	}
	for provider, listed := range catalog.Snapshot() {
		maps.Copy(listed.Models, fresh[provider].Models)
		err := writeByLine(filepath.Join(dir, provider+".json"), listed.Models)
		if err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(dir, "DATE"), []byte(date+"\n"), 0o644)
}

// writeByLine writes a JSON object with one member a line, so that a change of price is a small diff.
func writeByLine[T any](path string, members map[string]T) error {
	var lines [][]byte
	for _, key := range slices.Sorted(maps.Keys(members)) {
		object, err := json.Marshal(map[string]T{key: members[key]})
		if err != nil {
			return err
		}
		lines = append(lines, object[1:len(object)-1])
	}
	return os.WriteFile(path, fmt.Appendf(nil, "{\n%s\n}\n", bytes.Join(lines, []byte(",\n"))), 0o644)
}
