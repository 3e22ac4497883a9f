package stored

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"hash"
	"io"
	"math"

	"golang.org/x/sync/errgroup"
)

const downloadsAtOnce = 4

// A content reads one file from its blocks. It keeps the piece that it read last.
type content struct {
	ctx   context.Context
	store *Store
	file  Entry

	piece      []byte
	pieceStart int64 // in the file
}

// ReadAt serves one reader at a time.
func (c *content) ReadAt(into []byte, at int64) (n int, err error) {
	for n < len(into) {
		next := at + int64(n)
		if next >= c.file.Size {
			return n, io.EOF
		}
		if next < c.pieceStart || next >= c.pieceStart+int64(len(c.piece)) {
			if err := c.fetch(next); err != nil {
				return n, err
			}
		}
		n += copy(into[n:], c.piece[next-c.pieceStart:])
	}
	return n, nil
}

// fetch reads from a place in the file to the end of that block.
func (c *content) fetch(at int64) (err error) {
	place := int64(c.file.offset) + at
	start := place % blockSize
	id := c.file.blocks[place/blockSize*idSize:][:idSize]
	c.pieceStart = at
	c.piece, err = c.store.readBlock(c.ctx, id, int(start), int(min(blockSize-start, c.file.Size-at)))
	if err != nil {
		c.piece = nil
	}
	return err
}

func (s *Store) reader(ctx context.Context, file Entry) *io.SectionReader {
	return io.NewSectionReader(&content{ctx: ctx, store: s, file: file}, 0, file.Size)
}

// A checked reader fails at the end of content that is not its file's.
type checked struct {
	content io.Reader
	file    Entry
	digest  hash.Hash
}

func check(file Entry, content io.Reader) io.Reader { return &checked{content, file, sha256.New()} }

func (c *checked) Read(into []byte) (int, error) {
	n, err := c.content.Read(into)
	c.digest.Write(into[:n])
	if err == io.EOF && !bytes.Equal(c.digest.Sum(nil), c.file.Digest) {
		return n, fmt.Errorf("%w: the stored content of %s is damaged", errLasting, c.file.Path)
	}
	return n, err
}

// ReadFiles gives use the content of each file, several at once. Files that share a block take one request.
func (s *Store) ReadFiles(ctx context.Context, files []Entry, use func(Entry, io.Reader) error) error {
	readers, ctx := errgroup.WithContext(ctx)
	readers.SetLimit(downloadsAtOnce)
	byBlock := map[string][]Entry{}
	for _, file := range files {
		if len(file.blocks) == idSize {
			byBlock[string(file.blocks)] = append(byBlock[string(file.blocks)], file)
		} else {
			readers.Go(func() error { return use(file, check(file, s.reader(ctx, file))) })
		}
	}
	for _, neighbours := range byBlock {
		readers.Go(func() error { return s.readNeighbours(ctx, neighbours, use) })
	}
	return readers.Wait()
}

func (s *Store) readNeighbours(ctx context.Context, files []Entry, use func(Entry, io.Reader) error) error {
	start, end := math.MaxInt, 0
	for _, file := range files {
		start = min(start, file.offset)
		end = max(end, file.offset+int(file.Size))
	}
	data, err := s.readBlock(ctx, files[0].blocks, start, end-start)
	if err != nil {
		return err
	}
	for _, file := range files {
		if err := use(file, check(file, bytes.NewReader(data[file.offset-start:][:file.Size]))); err != nil {
			return err
		}
	}
	return nil
}
