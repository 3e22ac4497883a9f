package e2e

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"image"
	"image/png"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/scripted"
)

// pdfOf makes a document with one line on each page. A page with no text has a black square, as if it were a scan.
func pdfOf(pages ...string) string {
	objects := []string{"<</Type/Catalog/Pages 2 0 R>>", "", "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>"}
	var kids string
	for _, text := range pages {
		content := "BT /F 12 Tf 20 100 Td (" + text + ") Tj ET"
		if text == "" {
			content = "20 20 50 50 re f"
		}
		const page = "<</Type/Page/Parent 2 0 R/MediaBox[0 0 400 120]/Resources<</Font<</F 3 0 R>>>>/Contents %d 0 R>>"
		objects = append(objects, fmt.Sprintf("<</Length %d>>\nstream\n%s\nendstream", len(content), content))
		objects = append(objects, fmt.Sprintf(page, len(objects)))
		kids += fmt.Sprint(len(objects), " 0 R ")
	}
	objects[1] = fmt.Sprintf("<</Type/Pages/Kids[%s]/Count %d>>", kids, len(pages))
	file, table := "%PDF-1.4\n", fmt.Sprintf("xref\n0 %d\n0000000000 65535 f \n", len(objects)+1)
	for i, object := range objects {
		table += fmt.Sprintf("%010d 00000 n \n", len(file))
		file += fmt.Sprintf("%d 0 obj\n%s\nendobj\n", i+1, object)
	}
	const trailer = "trailer\n<</Size %d/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n"
	return file + table + fmt.Sprintf(trailer, len(objects)+1, len(file))
}

func pngOfWidth(width int) string {
	var data bytes.Buffer
	_ = png.Encode(&data, image.NewGray(image.Rect(0, 0, width, 10))) // a buffer takes all
	return data.String()
}

// countImages is relay, whose reply starts with the number of images in the request.
func countImages(call *scripted.Call) scripted.Response {
	results := lastResults(call)
	if len(results) == 0 {
		return relay(call)
	}
	images := 0
	for _, m := range call.Messages {
		images += m.Images
	}
	return scripted.Say(fmt.Sprintf("<%d: %s>", images, results[0]))
}

func TestReadShowsImagesOnEveryProtocol(t *testing.T) {
	t.Parallel()
	apis := map[string]string{
		"openai-completions": "/v1", "openai-responses": "/v1", "anthropic-messages": "", "ollama": "",
	}
	var providers, agents string
	for api, path := range apis {
		providers += fmt.Sprintf(`%q: {baseUrl: "{{model}}%s", apiKey: "key", api: %[1]q,
			models: [{id: "m", name: "m", input: ["text", "image"]}]},`, api, path)
		agents += fmt.Sprintf(`{id: %q, model: "%[1]s/m", workspace: "workspace"},`, api)
	}
	picture := pngOfWidth(30)
	c := startRelay(t, rig.Options{
		Config: `models: {providers: {` + providers + `}},
			agents: {list: [{id: "main", model: "mock/other", workspace: "workspace"},` + agents + `]}`,
		Files: map[string]string{"workspace/picture": picture, "workspace/cut.png": picture[:len(picture)-20]},
		Script: func(call *scripted.Call) scripted.Response {
			if call.Model == "m" && strings.Contains(call.Text(), "30x10") {
				assert.Contains(t, string(call.Body), base64.StdEncoding.EncodeToString([]byte(picture)))
			}
			return countImages(call)
		},
	})
	for api := range apis {
		assert.Equal(t, "1: [An image of 30x10 pixels. It follows the results.]", c.as(api, "").read("picture"), api)
	}
	assert.Contains(t, c.as("ollama", "cut").read("cut.png"), "0: Error: the image is broken")
	assert.Regexp(t, "^0: .*not shown: this model takes only text", c.read("picture"))
}

func TestARequestHoldsOnlyTheNewestImagesOfTools(t *testing.T) {
	t.Parallel()
	c := startRelay(t, rig.Options{Script: countImages})
	var counts []string
	for i := range 22 {
		c.Write("workspace/picture", pngOfWidth(i+1))
		count, _, _ := strings.Cut(c.read("picture"), ":")
		counts = append(counts, count)
	}
	assert.Equal(t, []string{"19", "20", "11", "12"}, counts[18:])
}

func TestReadShowsAPDFAsTextAndAsImages(t *testing.T) {
	t.Parallel()
	c := startRelay(t, rig.Options{
		Config: `agents: {list: [{id: "main", workspace: "workspace"},
			{id: "blind", model: "mock/other", workspace: "workspace"}]}`,
		Script: countImages,
		Files: map[string]string{
			"workspace/a.pdf":      pdfOf("The rent is due", "", "Signed, Ann"),
			"workspace/scan.pdf":   pdfOf(make([]string, 7)...),
			"workspace/long.pdf":   pdfOf(slices.Repeat([]string{strings.Repeat("word ", 10)}, 2000)...),
			"workspace/broken.pdf": "%PDF-1.7 and no more",
			"workspace/text":       "text",
		},
	})
	whole := "[Page 1 of 3.]\nThe rent is due\n[Page 2 of 3. Its image follows the results.]\n\n" +
		"[Page 3 of 3.]\nSigned, Ann\n"
	assert.Equal(t, "1: "+whole, c.read("a.pdf"))
	assert.Regexp(t, "(?s)^0: .*The rent is due.*image is not shown", c.as("blind", "").read("a.pdf"))
	for arguments, want := range map[string]string{
		`"a.pdf","pages":3`:             `^1: \[Page 3 of 3. Its image follows the results.\]\nSigned, Ann\n$`,
		`"a.pdf","offset":3`:            `^0: \[Page 3 of 3.\]\nSigned, Ann\n$`,
		`"a.pdf","limit":1,"cursor":12`: `^0: \[Page 1 of 3.\]\ndue\n$`,
		`"a.pdf","pages":"4-9"`:         "no page 4: the PDF has 3",
		`"a.pdf","pages":"last"`:        "must be like 3 or 3-5",
		`"scan.pdf"`:                    `(?s)^5: .*\[Continue with offset=6.\]$`,
		`"scan.pdf","pages":"1-7"`:      `(?s)^5: .*\[Continue with pages=6-7.\]$`,
		`"long.pdf"`:                    `word\n\[Continue with offset=\d+.\]$`,
		`"broken.pdf"`:                  "Error: the PDF is broken",
		`"text","pages":"1"`:            "only for a PDF",
	} {
		session := fmt.Sprintf("s%x", arguments)
		assert.Regexp(t, want, c.as("", session).call("read", `{"path":`+arguments+`}`), arguments)
	}
}

func TestTheImagesOfAnMCPToolReachTheModel(t *testing.T) {
	t.Parallel()
	camera := mcp.NewServer(&mcp.Implementation{Name: "camera"}, nil)
	mcp.AddTool(camera, &mcp.Tool{Name: "shoot"},
		func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
			file := &mcp.ResourceContents{URI: "shot://2", MIMEType: "image/png", Blob: []byte(pngOfWidth(2))}
			return &mcp.CallToolResult{Content: []mcp.Content{
				&mcp.ImageContent{MIMEType: "image/jpeg", Data: []byte(pngOfWidth(1))},
				&mcp.EmbeddedResource{Resource: file},
				&mcp.ImageContent{MIMEType: "image/svg+xml", Data: []byte("<svg/>")},
			}}, nil, nil
		})
	server := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return camera }, nil))
	t.Cleanup(server.Close)
	c := startRelay(t, rig.Options{
		Config: `mcp: {servers: {camera: {url: "` + server.URL + `", transport: "streamable-http"}}}`,
		Script: countImages,
	})
	assert.Regexp(t, `(?s)^2: .*1x10 pixels.*shot://2.*2x10 pixels.*left out: the image is broken`,
		c.call("camera__shoot", "{}"))

	history := printsJSON(c.Cluster, &broodv1.GetHistoryResponse{}, "history")
	assert.Equal(t, pngOfWidth(1), string(history.GetMessages()[2].GetParts()[2].GetImage().GetData()))
}
