//go:build external

package e2e

import (
	"fmt"
	"net/http"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

// documentedBrowser returns the config in docs/mcp.md, with the programs of this machine.
func documentedBrowser(t *testing.T) string {
	const fetched = `"-y", "@playwright/mcp@0.0.88"`
	blocks := codeBlocks(readPage(t, "mcp.md"))
	i := slices.IndexFunc(blocks, func(block codeBlock) bool { return strings.Contains(block.text, fetched) })
	require.GreaterOrEqual(t, i, 0)
	chromium, err := exec.LookPath("chromium")
	require.NoError(t, err)
	config := strings.NewReplacer(
		`"npx"`, fmt.Sprintf("%q", installed(t, ".bin/node")),
		fetched, fmt.Sprintf(`%q, "--no-sandbox"`, installed(t, "@playwright/mcp/cli.js")),
		"/usr/bin/chromium", chromium,
	).Replace(strings.TrimSpace(blocks[i].text))
	return config[1 : len(config)-1]
}

func TestAnAgentFillsInAFormThroughPlaywright(t *testing.T) {
	t.Parallel()
	url, _ := website(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		if parcel := r.FormValue("parcel"); parcel != "" {
			const page = `<h1 id="state"></h1><script>state.textContent = "Parcel %s is " + 6*7 + " km away"</script>`
			fmt.Fprintf(w, page, parcel)
			return
		}
		fmt.Fprint(w, `<form><label>Parcel <input name="parcel"></label><button>Track</button></form>`)
	})
	c := rig.Start(t, rig.Options{
		Script: obey, Config: documentedBrowser(t), Files: map[string]string{"browser/.keep": ""},
	})
	browse := func(tool string, pairs ...any) string { return tell(c, "", order("browser__browser_"+tool, pairs...)) }

	browse("navigate", "url", url)
	form := browse("snapshot")
	refOf := func(element string) string {
		found := regexp.MustCompile(element + ` \[ref=(\w+)\]`).FindStringSubmatch(form)
		require.NotNil(t, found, form)
		return found[1]
	}
	browse("type", "target", refOf(`textbox "Parcel"`), "text", "P7")
	browse("click", "target", refOf(`button "Track"`))
	assert.Contains(t, browse("snapshot"), "Parcel P7 is 42 km away")

	assert.NotContains(t, lastCall(c).Tools, "browser__browser_run_code_unsafe")
	browse("take_screenshot")
	assert.Contains(t, string(lastCall(c).Body), "data:image/")

	closing := c.Submit(&broodv1.SendRequest{SessionKey: "other", Text: order("browser__browser_close")})
	c.AwaitReason(closing, broodv1.WaitReason_WAIT_REASON_APPROVAL)
	c.Reply(c.Submit(&broodv1.SendRequest{User: "ann", Text: "hello"}))
	assert.NotContains(t, lastCall(c).Tools, "browser__browser_navigate")
}
