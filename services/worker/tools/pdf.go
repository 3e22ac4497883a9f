package tools

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/services/worker/media"
)

// A pdfResult is the pages that one read shows. They come as text, which any model takes and which costs the least. A
// page also comes as an image if it is asked for by number, or has no text.
type pdfResult struct {
	*Env
	call *Call
	args readArgs
	pdf  *media.PDF
	text strings.Builder
}

func (e *Env) readPDF(ctx context.Context, call *Call, args readArgs, file *io.SectionReader) (string, error) {
	result := &pdfResult{Env: e, call: call, args: args}
	err := media.WithPDF(ctx, file, func(pdf *media.PDF) error {
		result.pdf = pdf
		return result.fill(ctx)
	})
	return result.text.String(), err
}

// pageRange returns the pages that a call asks for. In a PDF, offset and limit count pages.
func (a readArgs) pageRange(pages int) (first, last int, err error) {
	first, last = max(a.Offset, 1), pages
	if a.Limit > 0 {
		last = first + min(a.Limit, pages) - 1
	}
	if a.Pages != "" {
		from, to, isRange := strings.Cut(strings.ReplaceAll(a.Pages, " ", ""), "-")
		if !isRange {
			to = from
		}
		first, _ = strconv.Atoi(from) // 0 is refused below
		last, _ = strconv.Atoi(to)
		if first < 1 || last < first {
			return 0, 0, fmt.Errorf("pages is %.40q, and must be like 3 or 3-5", a.Pages)
		}
	}
	if first > pages {
		return 0, 0, fmt.Errorf("there is no page %d: the PDF has %d", first, pages)
	}
	return first, min(last, pages), nil
}

func (r *pdfResult) fill(ctx context.Context) error {
	first, last, err := r.args.pageRange(r.pdf.Pages)
	if err != nil {
		return err
	}
	room := r.ResultLimit() - noteRoom
	for number := first; number <= last; number++ {
		text, err := r.pdf.Text(number)
		if err != nil {
			return err
		}
		wantsImage := text == "" || r.args.Pages != ""
		text = r.HideSecrets(record.Clean(text))
		if number > first && (r.text.Len()+len(text) > room || wantsImage && !r.call.hasRoomForImage()) {
			r.sayHowToGoOn(number, last)
			return nil
		}
		if err := r.beginPage(ctx, number, wantsImage); err != nil {
			return err
		}
		skip := 0
		if number == first {
			skip = min(max(r.args.Cursor, 0), len(text))
		}
		shown := record.Clip(text[skip:], room)
		r.text.WriteString(shown + "\n")
		if end := skip + len(shown); end < len(text) {
			fmt.Fprintf(&r.text, "[Page %d goes on. Continue with offset=%[1]d, cursor=%d.]", number, end)
			return nil
		}
	}
	return nil
}

func (r *pdfResult) sayHowToGoOn(next, last int) {
	if r.args.Pages != "" {
		fmt.Fprintf(&r.text, "[Continue with pages=%d-%d.]", next, last)
	} else {
		fmt.Fprintf(&r.text, "[Continue with offset=%d.]", next)
	}
}

func (r *pdfResult) beginPage(ctx context.Context, number int, wantsImage bool) error {
	var remark string
	switch {
	case wantsImage && !r.Model.Images:
		remark = " Its image is not shown: " + errNoVision.Error() + "."
	case wantsImage:
		image, err := r.pdf.Image(number)
		if err != nil {
			return err
		}
		if err := r.addImage(ctx, r.call, fmt.Sprintf("%s, page %d", r.args.Path, number), image); err != nil {
			return err
		}
		remark = " Its image follows the results."
	}
	fmt.Fprintf(&r.text, "[Page %d of %d.%s]\n", number, r.pdf.Pages, remark)
	return nil
}
