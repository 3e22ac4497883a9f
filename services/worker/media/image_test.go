package media

import (
	"bytes"
	"crypto/rand"
	"image"
	"image/color"
	"image/draw"
	"image/gif"
	"image/jpeg"
	"image/png"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func pngOf(t *testing.T, picture image.Image) []byte {
	var data bytes.Buffer
	require.NoError(t, png.Encode(&data, picture))
	return data.Bytes()
}

func fitted(t *testing.T, data []byte) image.Image {
	sent, _, err := Fit(t.Context(), data)
	require.NoError(t, err)
	assert.LessOrEqual(t, len(sent.GetData()), maxSentBytes)
	picture, format, err := image.Decode(bytes.NewReader(sent.GetData()))
	require.NoError(t, err)
	assert.Equal(t, "image/"+format, sent.GetMediaType())
	assert.NotEqual(t, "gif", format)
	return picture
}

func TestImagesAreMadeFitToSend(t *testing.T) {
	small := pngOf(t, image.NewGray(image.Rect(0, 0, 30, 20)))
	sent, size, err := Fit(t.Context(), small)
	require.NoError(t, err)
	assert.Equal(t, small, sent.GetData())
	assert.Equal(t, image.Pt(30, 20), size)

	wide := fitted(t, pngOf(t, image.NewNRGBA(image.Rect(0, 0, 2*maxSide, 100))))
	assert.Equal(t, image.Pt(maxSide, 50), wide.Bounds().Size())
	assert.Equal(t, color.Gray{Y: 255}, color.GrayModel.Convert(wide.At(9, 9)), "what was clear is white")

	noise := image.NewGray(image.Rect(0, 0, maxSide, maxSide))
	_, _ = rand.Read(noise.Pix)
	fitted(t, pngOf(t, noise))

	var animation bytes.Buffer
	require.NoError(t, gif.Encode(&animation, image.NewGray(image.Rect(0, 0, 4, 4)), nil))
	fitted(t, animation.Bytes())
}

func TestABrokenOrHugeImageIsRefused(t *testing.T) {
	whole := pngOf(t, image.NewGray(image.Rect(0, 0, 30, 20)))
	_, _, err := Fit(t.Context(), whole[:len(whole)-20])
	require.ErrorContains(t, err, "broken")
	_, _, err = Fit(t.Context(), []byte("GIF89a\xff\xff\xff\xff\x00\x00\x00"))
	assert.ErrorIs(t, err, ErrImageTooLarge)
}

func TestAPhotoIsTurnedUpright(t *testing.T) {
	photo := image.NewGray(image.Rect(0, 0, 64, 32))
	draw.Draw(photo, image.Rect(0, 0, 16, 16), image.White, image.Point{}, draw.Src)
	var data bytes.Buffer
	require.NoError(t, jpeg.Encode(&data, photo, nil))
	for orientation, whiteAt := range map[byte]image.Point{1: {4, 4}, 6: {28, 4}, 3: {60, 28}, 8: {4, 60}} {
		exif := "\xff\xe1\x00\x1eExif\x00\x00MM\x00\x2a\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00"
		tagged := slices.Concat(data.Bytes()[:2], []byte(exif), []byte{orientation, 0, 0}, data.Bytes()[2:])
		red, _, _, _ := fitted(t, tagged).At(whiteAt.X, whiteAt.Y).RGBA()
		assert.Greater(t, red, uint32(0xf000), "orientation %d", orientation)
	}
}
