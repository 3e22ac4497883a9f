//go:build external

package e2e

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
)

// upload chooses files of these names and contents in the upload dialog.
func (b *browser) upload(files map[string]string) {
	b.T.Helper()
	folder := b.T.TempDir()
	var paths []string
	for name, content := range files {
		path := filepath.Join(folder, name)
		require.NoError(b.T, os.WriteFile(path, []byte(content), 0o600))
		paths = append(paths, path)
	}
	b.click("a", "Upload")
	b.see("dialog input", "")
	b.do(chromedp.SetUploadFiles(chromedp.CSS("dialog input"), paths))
}

// saveDownloads returns the folder to which the browser saves files from now on.
func (b *browser) saveDownloads() string {
	folder := b.T.TempDir()
	b.do(chromedp.Func(func(ctx context.Context, target *chromedp.Target) error {
		params := cdpbrowser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: folder}
		_, err := cdp.Call(ctx, target, cdpbrowser.SetDownloadBehavior, params)
		return err
	}))
	return folder
}

func TestConsoleBrowsesViewsUploadsDownloadsAndRemovesFiles(t *testing.T) {
	t.Parallel()
	const markup, oddName = `<script>window.ran = true</script>`, "50% #1 报告?.html"
	b := openBrowser(rig.Start(t, rig.Options{}))
	b.otherOrigins = []string{"data:"}
	admin := holderOf(b.Cluster, rig.Token)
	admin.putFile("reports/long.txt", strings.Repeat("a line\n", 50_000))
	admin.putFile("reports/data.bin", "\x00\x01")
	b.signIn()
	b.click("nav a", "Files")
	b.click("tbody a", "reports/")
	b.click("tbody a", "long.txt")
	b.see("dialog .warning", "only its first 256 KiB")
	b.back()
	b.click("tbody a", "data.bin")
	b.see("dialog", "not text")
	b.do(chromedp.KeyEvent(kb.Escape))

	b.upload(map[string]string{oddName: markup, "chart.png": pngOfWidth(300), "long.txt": "short"})
	b.see("dialog .warning", "This replaces long.txt")
	b.checkLooks("upload")
	b.click("dialog button", "Upload")
	b.count("tbody tr", 4)
	assert.Equal(t, "short", admin.getFile("reports/long.txt"))
	b.checkLooks("files")

	b.click("tbody a", "chart.png")
	b.until("the picture shows", func() bool {
		return evaluate[bool](b, `document.querySelector("dialog img")?.naturalWidth === 300`)
	})
	b.back()
	b.click("tbody a", oddName)
	b.reload()
	b.see("dialog pre", markup)
	assert.False(t, evaluate[bool](b, `"ran" in window`))
	b.checkLooks("file")
	downloads := b.saveDownloads()
	b.click("dialog button", "Download")
	b.until("the file is saved", func() bool {
		saved, _ := filepath.Glob(filepath.Join(downloads, "*.html"))
		return len(saved) == 1 && contentOfFile(t, saved[0]) == markup
	})
	b.click("dialog button", "✕")

	b.click("button", "Remove")
	b.see("dialog h2", oddName)
	b.click("dialog button", "Remove")
	b.count("tbody tr", 3)
	b.click(".path a", "main")
	b.see("tbody", "reports/")
	b.click("button", "Remove")
	b.see("dialog", "all that is in it")
	b.click("dialog button", "Remove")
	b.see(".empty", "Nothing here")
	assert.Empty(t, admin.paths(""))
}
