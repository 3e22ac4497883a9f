package tools

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/validate"
	"github.com/brood-agents/brood/services/worker/items"
	"github.com/brood-agents/brood/services/worker/media"
)

const (
	maxMapItems = 100_000
	// maxMapBytes bounds a file of items, and all the text that a map holds of a folder's files.
	maxMapBytes = 64 << 20
	// maxGivenFile is the size up to which a child is given its file's text, which saves it a model call.
	maxGivenFile = 64 << 10
)

var errTooManyItems = fmt.Errorf("a map has at most %d items; split them", maxMapItems)

// mapInputs returns at least one input.
func (e *Env) mapInputs(ctx context.Context, args mapArgs) (inputs []*storev1.MapInput, err error) {
	switch {
	case (args.From == "") == (len(args.Items) == 0):
		return nil, errors.New("give either items or from")
	case args.From == "":
		inputs = items.OfValues(args.Items)
	case !e.Policy.Allows(string(policy.Read)):
		return nil, errors.New("from reads files, and policy does not allow read here")
	default:
		inputs, err = e.inputsFrom(ctx, args.From)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("%.200s: %w", args.From, err)
	case len(inputs) == 0:
		return nil, fmt.Errorf("%.200s has no items", args.From)
	case len(inputs) > maxMapItems:
		return nil, errTooManyItems
	}
	for i, input := range inputs {
		if len(input.GetText()) > validate.MaxTextBytes {
			return nil, fmt.Errorf("item %d has %d bytes, and the limit is 1 MiB", i+1, len(input.GetText()))
		}
		input.Text = e.Mask(input.GetText())
	}
	return inputs, nil
}

// inputsFrom takes the name of a file or a folder, or else a pattern.
func (e *Env) inputsFrom(ctx context.Context, from string) ([]*storev1.MapInput, error) {
	w := e.reach()
	dir, pattern := from, "**"
	top, err := w.Open(from)
	if errors.Is(err, fs.ErrNotExist) && strings.ContainsAny(from, "*?[{") {
		dir, pattern = doublestar.SplitPattern(from)
		top, err = w.Open(dir)
	}
	if err != nil {
		return nil, err
	}
	defer top.Close()
	info, err := top.Stat()
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		data, err := w.ReadFile(from, maxMapBytes)
		if err != nil {
			return nil, err
		}
		return items.Split(from, data)
	}
	if !doublestar.ValidatePattern(pattern) {
		return nil, errors.New("the glob has an unclosed [ or {")
	}
	found := &fileInputs{room: maxMapBytes}
	err = w.WalkFiles(top, func(name string, open func() (*os.File, error)) error {
		if isClutter(name) || !doublestar.MatchUnvalidated(pattern, name) {
			return ctx.Err()
		}
		return errors.Join(ctx.Err(), found.add(path.Join(dir, name), open))
	})
	return found.inputs, err
}

// isClutter reports whether a path is hidden, or is one that systems and editors leave among people's documents.
func isClutter(name string) bool {
	return slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool {
		return strings.HasPrefix(part, ".") || strings.HasPrefix(part, "~$") ||
			slices.Contains([]string{"__macosx", "thumbs.db", "desktop.ini"}, strings.ToLower(part))
	})
}

// fileInputs collects an input for each file.
type fileInputs struct {
	inputs []*storev1.MapInput
	room   int64 // for their text
}

func (f *fileInputs) add(name string, open func() (*os.File, error)) error {
	if len(f.inputs) == maxMapItems {
		return errTooManyItems
	}
	if record.Clean(name) != name {
		return fmt.Errorf("the name %q is not UTF-8", name)
	}
	file, err := open()
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	input := &storev1.MapInput{File: name, Unread: true}
	f.inputs = append(f.inputs, input)
	start, err := io.ReadAll(io.LimitReader(file, maxGivenFile))
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	text, isText := items.Text(start)
	isMedia := media.IsPDF(start) || media.IsImage(start)
	switch {
	case isMedia:
	case isText && info.Size() <= min(maxGivenFile, f.room):
		input.Text = text
		input.Unread = false
		f.room -= info.Size()
	default:
		input.UnreadBytes = info.Size()
	}
	return nil
}
