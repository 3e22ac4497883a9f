package media

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"github.com/klippa-app/go-pdfium"
	"github.com/klippa-app/go-pdfium/enums"
	pdferrors "github.com/klippa-app/go-pdfium/errors"
	"github.com/klippa-app/go-pdfium/references"
	"github.com/klippa-app/go-pdfium/requests"
	"github.com/klippa-app/go-pdfium/webassembly"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

const (
	pdfsAtOnce     = 2
	pdfTimeout     = time.Minute
	pdfMemoryPages = 256 << 20 >> 16 // of 64 KiB
)

var errSlowPDF = errors.New("the PDF took more than a minute to read")

// pdfReaders compiles PDFium when the first PDF is read, since that takes seconds. It
// runs as WebAssembly with no files and no network, and each PDF gets a fresh instance.
var pdfReaders = sync.OnceValues(func() (pdfium.Pool, error) {
	defer debug.FreeOSMemory() // compiling takes many times what its result does
	runtime := wazero.NewRuntimeConfig().
		WithCoreFeatures(api.CoreFeaturesV2 | experimental.CoreFeaturesExceptionHandling).
		WithMemoryLimitPages(pdfMemoryPages).
		WithCloseOnContextDone(true)
	return webassembly.Init(webassembly.Config{
		MaxTotal:      pdfsAtOnce,
		RuntimeConfig: runtime,
		FSConfig:      wazero.NewFSConfig(), // the default is the whole file system
		Stdout:        io.Discard,
		Stderr:        io.Discard,
	})
})

// IsPDF reports whether data starts as a PDF does.
func IsPDF(start []byte) bool { return bytes.HasPrefix(start, []byte("%PDF-")) }

// A PDF is an open document. Its pages count from 1.
type PDF struct {
	Pages    int
	reader   pdfium.Pdfium
	document references.FPDF_DOCUMENT
}

// WithPDF opens a document for as long as use runs. It reads only those parts of the file that are needed.
func WithPDF(ctx context.Context, file *io.SectionReader, use func(*PDF) error) error {
	readers, err := pdfReaders()
	if err != nil {
		return fmt.Errorf("the PDF reader did not start: %w", err)
	}
	reader, err := readers.GetInstanceWithContext(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, pdfTimeout, errSlowPDF)
	defer cancel()
	spare := context.AfterFunc(ctx, func() { _ = reader.Kill() })
	defer func() {
		if spare() {
			_ = reader.Close() // it holds only memory
		}
	}()
	pdf, err := open(reader, file)
	if err == nil {
		err = use(pdf)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func open(reader pdfium.Pdfium, file *io.SectionReader) (*PDF, error) {
	opened, err := reader.OpenDocument(&requests.OpenDocument{FileReader: file, FileReaderSize: file.Size()})
	if errors.Is(err, pdferrors.ErrPassword) {
		return nil, errors.New("the PDF needs a password")
	}
	if err != nil {
		return nil, errors.New("the PDF is broken")
	}
	count, err := reader.FPDF_GetPageCount(&requests.FPDF_GetPageCount{Document: opened.Document})
	if err != nil {
		return nil, errors.New("the PDF is broken")
	}
	return &PDF{Pages: count.PageCount, reader: reader, document: opened.Document}, nil
}

func (p *PDF) page(number int) requests.Page {
	return requests.Page{ByIndex: &requests.PageByIndex{Document: p.document, Index: number - 1}}
}

func errPage(number int) error {
	return fmt.Errorf("page %d of the PDF is broken or too large", number)
}

// Text returns that of a page. A scanned page has none.
func (p *PDF) Text(number int) (string, error) {
	page, err := p.reader.GetPageText(&requests.GetPageText{Page: p.page(number)})
	if err != nil {
		return "", errPage(number)
	}
	// PDFium marks a hyphen at the end of a line with U+0002 or U+FFFE.
	plain := strings.NewReplacer("\r\n", "\n", "\x02", "-", "\uFFFE", "-")
	return strings.TrimSpace(plain.Replace(page.Text)), nil
}

// Image returns a picture of a page.
func (p *PDF) Image(number int) (*broodv1.Image, error) {
	rendered, err := p.reader.RenderPageInPixels(&requests.RenderPageInPixels{
		Page: p.page(number), Width: maxSide, Height: maxSide, RenderFlags: enums.FPDF_RENDER_FLAG_ANNOT,
	})
	if err != nil {
		return nil, errPage(number)
	}
	defer rendered.Cleanup()
	picture := rendered.Result.RenderedImage
	if rendered.Result.HasTransparency {
		picture = redraw(picture, maxSide, 0)
	}
	return encode(picture, true)
}
