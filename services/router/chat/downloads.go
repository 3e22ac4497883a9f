package chat

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"unicode"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/record"
)

const (
	maxImages         = 4
	maxDocuments      = 10
	maxStemBytes      = 200
	maxExtensionBytes = 20
)

// downloads holds the files of one message, with those of what it quotes and forwards.
type downloads struct {
	images    []*broodv1.Image
	documents []*broodv1.Attachment
	// These count attempts, so that a message cannot keep its account busy with files that fail.
	triedImages, triedDocuments int
	documentBytes               int
}

// fetch adds the files of some content, and returns a line for the model on each that is missing.
func (d *downloads) fetch(ctx context.Context, content channel.Content) (notes []string) {
	for _, image := range content.Images {
		err := d.addImage(ctx, image)
		if err != nil {
			notes = append(notes, fmt.Sprintf("[An image is left out: %s]", reasonOf(err)))
		}
	}
	for _, document := range content.Documents {
		err := d.addDocument(ctx, document)
		if err != nil {
			notes = append(notes, fmt.Sprintf("[The file %q is left out: %s]", fileName(document), reasonOf(err)))
		}
	}
	return notes
}

func (d *downloads) addImage(ctx context.Context, fetch channel.Fetch) error {
	if d.triedImages == maxImages {
		return fmt.Errorf("a message can have %d", maxImages)
	}
	d.triedImages++
	data, err := fetch(ctx)
	if err != nil {
		return err
	}
	image := record.NewImage(data)
	if image == nil {
		return errors.New("it is not a PNG, JPEG, GIF or WebP")
	}
	d.images = append(d.images, image)
	return nil
}

func (d *downloads) addDocument(ctx context.Context, document channel.Document) error {
	if d.triedDocuments == maxDocuments {
		return fmt.Errorf("a message can have %d", maxDocuments)
	}
	d.triedDocuments++
	data, err := document.Fetch(ctx)
	if err != nil {
		return err
	}
	if d.documentBytes+len(data) > channel.MaxFileBytes {
		return fmt.Errorf("a message's files can have %d MiB in all", channel.MaxFileBytes>>20)
	}
	d.documentBytes += len(data)
	d.documents = append(d.documents, &broodv1.Attachment{Name: fileName(document), Data: data})
	return nil
}

// fileName makes any name one that validate.FileName takes, and keeps its extension.
func fileName(document channel.Document) string {
	name := strings.Map(func(r rune) rune {
		if r == '/' || r == '\\' || unicode.IsControl(r) {
			return '_'
		}
		return r
	}, strings.TrimSpace(document.Name))
	if strings.Trim(name, ".") == "" {
		return "file"
	}
	extension := path.Ext(name)
	if len(extension) > maxExtensionBytes {
		extension = ""
	}
	return record.Clip(strings.TrimSuffix(name, extension), maxStemBytes) + extension
}

// namesOfFiles stands in for downloads.fetch where files are not fetched.
func namesOfFiles(content channel.Content) (notes []string) {
	if len(content.Images) > 0 {
		notes = append(notes, fmt.Sprintf("[Images, which are not shown here: %d]", len(content.Images)))
	}
	for _, document := range content.Documents {
		notes = append(notes, fmt.Sprintf("[A file, which is not fetched: %q]", fileName(document)))
	}
	return notes
}
