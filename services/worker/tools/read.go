package tools

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/workspace"
	"github.com/brood-agents/brood/services/worker/media"
)

const (
	pageLines = 2000
	// noteRoom is kept free in a result for what a tool says about it.
	noteRoom = 300
)

var _ = register(&Tool{
	Name:        string(policy.Read),
	Description: "Read a text file, an image or a PDF, or list a folder.",
	params: params{
		pathParam,
		{name: "offset", kind: anInteger, about: "First line, from 1", aliases: []string{"startLine"}},
		{name: "limit", kind: anInteger, about: "Most lines to read"},
		{name: "cursor", kind: anInteger, about: "Bytes to skip in a long line, as a result gives it"},
		{name: "lineNumbers", kind: aBoolean, about: "Number the lines", aliases: []string{"showLineNumbers"}},
		{name: "pages", kind: aString, about: "PDF pages to see as images, such as 3-5", aliases: []string{"page"}},
		only("encoding", "utf-8", "utf8"), ignored("optional"), remark,
	},
	UsesFolder: true,
	Prepare: typed(func(_ context.Context, env *Env, args readArgs) (*Call, error) {
		if args.Offset < 0 {
			return nil, errors.New("offset counts from the start of the file, so it cannot be negative")
		}
		if err := args.check(); err != nil {
			return nil, err
		}
		call := &Call{}
		call.Run = func(ctx context.Context) (string, error) { return env.readPath(ctx, call, args) }
		return call, nil
	}),
})

var pathParam = param{
	name: "path", kind: aString, required: true, about: "Absolute, or from the workspace",
	aliases: []string{"filePath", "file", "filename"},
}

type fileArg struct{ Path string }

func (a fileArg) check() error {
	if a.Path == "" {
		return errors.New("path is required")
	}
	return nil
}

type readArgs struct {
	fileArg
	Offset, Limit int
	Cursor        int // bytes to skip in the first line
	LineNumbers   bool
	Pages         string
}

func (e *Env) readPath(ctx context.Context, call *Call, args readArgs) (string, error) {
	w := e.reach()
	path, err := w.Locate(args.Path, false)
	if err != nil {
		return "", err
	}
	room := e.ResultLimit() - noteRoom
	file, err := w.Open(args.Path)
	if path == w.Reach().Dir && errors.Is(err, fs.ErrNotExist) { // it is made by the first write
		return listEntries(w.LentEntries(), args, room)
	}
	if err != nil {
		return "", err
	}
	defer file.Close()
	defer context.AfterFunc(ctx, func() { file.Close() })()
	info, err := file.Stat()
	if err != nil {
		return "", err
	}
	if info.IsDir() {
		return listFolder(w, file, args, room)
	}

	digest := sha256.New()
	raw := bufio.NewReader(io.TeeReader(file, digest))
	page, err := e.readFile(ctx, call, args, raw, io.NewSectionReader(file, 0, info.Size()))
	if err != nil || info.Size() > maxChangedFile {
		return page, err
	}
	if _, err := io.Copy(io.Discard, raw); err != nil {
		return "", err
	}
	if err := e.DB.SeeFile(ctx, e.SessionName(), e.fileName(path), digest.Sum(nil)); err != nil {
		return "", e.storeError(err)
	}
	return page, nil
}

// readFile shows a file by its content, whatever its name. It is given both as a stream and for reads at any place.
func (e *Env) readFile(
	ctx context.Context, call *Call, args readArgs, stream *bufio.Reader, file *io.SectionReader,
) (string, error) {
	switch start, _ := stream.Peek(stream.Size()); {
	case media.IsPDF(start):
		return e.readPDF(ctx, call, args, file)
	case media.IsImage(start):
		return e.readImage(ctx, call, args.Path, file)
	case args.Pages != "":
		return "", errors.New("pages is only for a PDF; here use offset and limit, which count lines")
	}
	text := bufio.NewReader(transform.NewReader(stream, unicode.BOMOverride(transform.Nop)))
	if start, _ := text.Peek(text.Size()); bytes.IndexByte(start, 0) >= 0 {
		return fmt.Sprintf("[A binary file of %d bytes, which read cannot show.]", file.Size()), nil
	}
	page, err := readLines(text, args, e.ResultLimit()-noteRoom)
	return e.HideSecrets(page), err
}

func listFolder(w *workspace.Workspace, dir *os.File, args readArgs, room int) (string, error) {
	entries, err := dir.ReadDir(-1)
	if err != nil {
		return "", err
	}
	if dir.Name() == w.Reach().Dir {
		for _, lent := range w.LentEntries() { // in place of its link
			entries = slices.DeleteFunc(entries, func(own fs.DirEntry) bool { return own.Name() == lent.Name() })
			entries = append(entries, lent)
		}
	}
	return listEntries(entries, args, room)
}

func listEntries(entries []fs.DirEntry, args readArgs, room int) (string, error) {
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
		if entry.IsDir() {
			names[i] += "/"
		}
	}
	slices.Sort(names)
	return readLines(bufio.NewReader(strings.NewReader(strings.Join(names, "\n"))), args, room)
}

// readLines returns a page of about room bytes at most, and says how to get the next.
func readLines(text *bufio.Reader, args readArgs, room int) (string, error) {
	first, limit := max(args.Offset, 1), pageLines
	if args.Limit > 0 {
		limit = min(args.Limit, pageLines)
	}
	var page strings.Builder
	for number := 1; ; number++ {
		skip, keep := 0, 0
		if number >= first {
			keep = room + 1
		}
		if number == first {
			skip = max(args.Cursor, 0)
		}
		line, err := nextLine(text, skip, keep)
		label := ""
		if args.LineNumbers && number >= first {
			label = strconv.Itoa(number) + "\t"
		}
		switch {
		case errors.Is(err, io.EOF) && number <= first && first > 1:
			return "", fmt.Errorf("offset is %d, and there are only %d lines", first, number-1)
		case errors.Is(err, io.EOF):
			return cmp.Or(page.String(), "[Empty.]"), nil
		case err != nil:
			return "", err
		case number == first && len(record.Clean(line)) > room:
			return label + partOfLine(line, first, skip, room), nil
		case number-first == limit || page.Len()+len(record.Clean(line)) > room:
			fmt.Fprintf(&page, "[Lines %d-%d. Continue with offset=%d.]", first, number-1, number)
			return page.String(), nil
		}
		page.WriteString(label + record.Clean(line))
	}
}

// partOfLine returns what fits of a line that is longer than a page, of which some bytes have been skipped.
func partOfLine(line string, number, skipped, room int) string {
	line = record.Clip(line, room)
	if len(record.Clean(line)) > room {
		line = record.Clip(line, room/3) // each broken byte can grow to three
	}
	return fmt.Sprintf("%s\n[Line %d goes on. Continue with offset=%[2]d, cursor=%d.]", line, number, skipped+len(line))
}

// nextLine reads a line of any length, and returns up to keep bytes of it after the first skip.
func nextLine(text *bufio.Reader, skip, keep int) (string, error) {
	var line []byte
	for read := 0; ; {
		chunk, err := text.ReadSlice('\n')
		wanted := chunk[min(max(skip-read, 0), len(chunk)):]
		line = append(line, wanted[:min(len(wanted), keep-len(line))]...)
		read += len(chunk)
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
		case err == nil || errors.Is(err, io.EOF) && read > 0:
			if rest, crlf := bytes.CutSuffix(line, []byte("\r\n")); crlf && len(line) < keep {
				line = append(rest, '\n')
			}
			return string(line), nil
		default:
			return "", err
		}
	}
}
