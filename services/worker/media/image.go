// Package media makes images and PDFs into what every provider takes: text, and images of a modest size.
package media

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	_ "image/gif" // for image.Decode
	"image/jpeg"
	"image/png"

	"golang.org/x/image/draw"
	"golang.org/x/image/math/f64"
	_ "golang.org/x/image/webp" // for image.Decode
	"golang.org/x/sync/semaphore"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
)

const (
	// MaxImageBytes and maxPixels bound an image as it comes.
	MaxImageBytes = 32 << 20
	maxPixels     = 50_000_000

	// maxSide and maxSentBytes bound it as it is sent. Twenty of them, in base64, fit any provider's request.
	maxSide      = 1568
	maxSentBytes = 750_000
)

// ErrImageTooLarge is for an image beyond MaxImageBytes or 50 megapixels.
var ErrImageTooLarge = errors.New("the image has more than 32 MiB or 50 megapixels")

// decodedPixels bounds the memory of all the images that a process works on.
var decodedPixels = semaphore.NewWeighted(maxPixels)

// IsImage reports whether data starts as a PNG, a JPEG, a GIF or a WebP does.
func IsImage(start []byte) bool { return record.NewImage(start) != nil }

// Fit returns an image that is fit to send, with the size that it had. One that is fit already keeps its bytes. It is
// decoded all the same, since a broken image would have its provider refuse the whole request.
func Fit(ctx context.Context, data []byte) (*broodv1.Image, image.Point, error) {
	header, format, err := image.DecodeConfig(bytes.NewReader(data))
	size := image.Pt(header.Width, header.Height)
	pixels := int64(size.X) * int64(size.Y)
	switch {
	case err != nil || pixels <= 0:
		return nil, size, errors.New("the image is broken, or is no PNG, JPEG, GIF or WebP")
	case len(data) > MaxImageBytes || pixels > maxPixels:
		return nil, size, ErrImageTooLarge
	}
	if err := decodedPixels.Acquire(ctx, pixels); err != nil {
		return nil, size, err
	}
	defer decodedPixels.Release(pixels)
	decoded, _, err := image.Decode(bytes.NewReader(data))
	if err != nil {
		return nil, size, fmt.Errorf("the image is broken: %w", err)
	}
	turns := quarterTurns(data)
	// Some providers refuse a GIF that moves, so its first frame is sent.
	if max(size.X, size.Y) <= maxSide && len(data) <= maxSentBytes && format != "gif" && turns == 0 {
		return record.NewImage(data), size, nil
	}
	fitted, err := encode(redraw(decoded, maxSide, turns), format != "jpeg")
	return fitted, size, err
}

// redraw puts an image on white, with no side longer than is given, and turned clockwise.
func redraw(source image.Image, side, quarterTurns int) image.Image {
	from := source.Bounds()
	scale := min(float64(side)/float64(max(from.Dx(), from.Dy())), 1)
	width, height := max(int(float64(from.Dx())*scale), 1), max(int(float64(from.Dy())*scale), 1)
	w, h := float64(width), float64(height)
	x, y := w/float64(from.Dx()), h/float64(from.Dy())
	transform := []f64.Aff3{
		{x, 0, 0, 0, y, 0}, {0, -y, h, x, 0, 0}, {-x, 0, w, 0, -y, h}, {0, y, 0, -x, 0, w},
	}[quarterTurns]
	if quarterTurns%2 == 1 {
		width, height = height, width
	}
	canvas := image.NewRGBA(image.Rect(0, 0, width, height))
	draw.Draw(canvas, canvas.Bounds(), image.White, image.Point{}, draw.Src)
	draw.BiLinear.Transform(canvas, transform, source, from, draw.Over, nil) // unlike Scale it needs no large buffer
	return canvas
}

// encode gives up sharpness, and then size, until the image is within maxSentBytes.
func encode(picture image.Image, tryLossless bool) (*broodv1.Image, error) {
	var data bytes.Buffer
	var err error
	if tryLossless {
		err = png.Encode(&data, picture)
	} else {
		err = jpeg.Encode(&data, picture, &jpeg.Options{Quality: 80})
	}
	switch {
	case err != nil:
		return nil, err
	case data.Len() <= maxSentBytes:
		return record.NewImage(data.Bytes()), nil
	case tryLossless:
		return encode(picture, false)
	default:
		size := picture.Bounds().Size()
		return encode(redraw(picture, max(size.X, size.Y)*3/4, 0), false)
	}
}
