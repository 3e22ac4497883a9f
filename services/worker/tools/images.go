package tools

import (
	"context"
	"errors"
	"fmt"
	"io"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/services/worker/media"
)

// maxCallImages bounds the images of one result, each of which is paid for in every later request.
const maxCallImages = 5

var errNoVision = errors.New("this model takes only text")

// showImage adds any image to a call's result, and returns what the result's text says of it.
func (e *Env) showImage(ctx context.Context, call *Call, name string, data []byte) (string, error) {
	switch {
	case !e.Model.Images:
		return "", errNoVision
	case !call.hasRoomForImage():
		return "", fmt.Errorf("a result can have %d images", maxCallImages)
	}
	image, size, err := media.Fit(ctx, data)
	if err != nil {
		return "", err
	}
	err = e.addImage(ctx, call, name, image)
	return fmt.Sprintf("[An image of %dx%d pixels. It follows the results.]", size.X, size.Y), err
}

func (c *Call) hasRoomForImage() bool { return len(c.Images) < 2*maxCallImages } // each has its caption

// addImage stores an image that is fit to send, so that the step holds only its digest.
//
// Most protocols take no image within a result. So it goes after the results, with a caption that says whose it is.
func (e *Env) addImage(ctx context.Context, call *Call, name string, image *broodv1.Image) error {
	caption := record.Clean(e.Mask(fmt.Sprintf("[From a tool's result, and not from the user: %.300q]", name)))
	parts := []*broodv1.Part{record.TextPart(caption), {Kind: &broodv1.Part_Image{Image: image}}}
	if err := e.DB.StoreImages(ctx, e.Rights(), &broodv1.Message{Parts: parts}); err != nil {
		return e.storeError(err)
	}
	call.Images = append(call.Images, parts...)
	return nil
}

func (e *Env) readImage(ctx context.Context, call *Call, name string, file *io.SectionReader) (string, error) {
	if file.Size() > media.MaxImageBytes {
		return "", media.ErrImageTooLarge
	}
	data, err := io.ReadAll(file)
	if err != nil {
		return "", err
	}
	text, err := e.showImage(ctx, call, name, data)
	if errors.Is(err, errNoVision) {
		const format = "[An image of %d bytes, which is not shown: %v. Say so, or use a command or a model that sees.]"
		return fmt.Sprintf(format, len(data), err), nil
	}
	return text, err
}
