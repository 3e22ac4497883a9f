//go:build external

package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/services/router/auth"
)

// signInWith types a secret into the sign-in page.
func (b *browser) signInWith(secret string) {
	b.T.Helper()
	b.replace("token", secret+kb.Enter)
	b.see(".account", "Sign out")
}

func (b *browser) pass() string { return evaluate[string](b, `localStorage.getItem("brood.pass")`) }

func TestConsoleSaysWhyASignInEndedAndItsPassIsVoid(t *testing.T) {
	t.Parallel()
	const oldToken, newToken = "old-token-0123456789abcdef", "new-token-0123456789abcdef"
	c := rig.Start(t, rig.Options{Idle: true, Config: tokenConfig(oldToken)})
	c.URL = upOnFolder(c).AwaitURL(c)
	b := openBrowser(c)
	b.expected = []string{"401 (Unauthorized)"}
	assertEnds := func(secret, why string, end func()) {
		t.Helper()
		b.signInWith(secret)
		b.see("h1", "Usage")
		pass := b.pass()
		end()
		b.see("form .warning", why)
		status, _ := c.HTTPAs(pass, http.MethodGet, c.URL+"/v1/runs", "")
		assert.Equal(t, http.StatusUnauthorized, status, why)
		assert.Zero(t, evaluate[int](b, "localStorage.length"))
	}
	b.do(chromedp.Navigate(c.URL + "/#/usage"))
	assertEnds(oldToken, "The API token has changed", func() { c.Configure(tokenConfig(newToken)) })
	b.checkLooks("sign-in")
	assertEnds(newToken, "You have signed out", func() { b.click("button", "Sign out") })

	admin := holderOf(c, newToken)
	key := admin.makeKey(&broodv1.CreateKeyRequest{Name: "eyes", Role: auth.Viewer})
	assertEnds(key.secret, "was revoked", func() {
		require.NoError(t, errorOf(admin.RevokeKey(c.Ctx, &broodv1.RevokeKeyRequest{Id: key.id})))
	})
	b.fill("token", key.secret+kb.Enter)
	b.see(".problem", "That key is wrong, has expired or was revoked.")
}

// The browser fails this test if any page makes a call that the key may not.
func TestConsoleOffersWhatAKeysRoleAllows(t *testing.T) {
	t.Parallel()
	b := openBrowser(rig.Start(t, rig.Options{Config: `tools: {exec: {mode: "ask"}}`, Script: commandOrFailure}))
	b.expected = []string{"401 (Unauthorized)"} // a call can be under way during a sign-out
	askToRun(b.Cluster, "echo not for the shop")
	app := appOf(b.Cluster, "shop")
	b.AwaitReason(app.send(&broodv1.SendRequest{User: "ann", Text: "run echo hello"}),
		broodv1.WaitReason_WAIT_REASON_APPROVAL)
	app.addJob(&broodv1.AddJobRequest{User: "ann", Job: hourlyJob("hourly", "go")})
	app.putFile("note.txt?user=ann", "hello")
	keyFor := func(role broodv1.KeyRole) keyHolder {
		return holderOf(b.Cluster, rig.Token).makeKey(&broodv1.CreateKeyRequest{Name: "k", Role: role, Project: "shop"})
	}
	const appButtons = "Add a job, Run now, Disable, Upload, Download, Remove"
	b.do(chromedp.Navigate(b.URL))
	for _, test := range []struct {
		name           string
		key            keyHolder
		pages, buttons string
	}{
		{name: "viewer", key: keyFor(auth.Viewer), buttons: "Download"},
		{name: "approver", key: keyFor(auth.Approver), buttons: "Allow once, Allow always, Deny, Download"},
		{name: "app", key: app, pages: "Keys, Users", buttons: appButtons},
		{name: "app", key: app.keyForUser("ann"), buttons: appButtons},
	} {
		b.signInWith(test.key.secret)
		b.see(".account", test.name+" · shop")
		assert.NotContains(t, evaluate[string](b, "JSON.stringify(localStorage)"), test.key.secret)
		restricted := slices.DeleteFunc(b.texts(".side nav a"), func(page string) bool {
			return !slices.Contains([]string{"Alerts", "Lanes and gates", "Keys", "Users", "Audit"}, page)
		})
		assert.Equal(t, test.pages, strings.Join(restricted, ", "), test.name)

		var buttons []string
		for _, page := range [][2]string{
			{"approvals", "echo hello"}, {"jobs", "every hour"}, {"files?user=ann", "note.txt"},
		} {
			b.visit(page[0])
			b.see("main", page[1])
			assert.NotContains(t, b.texts("main")[0], "not for the shop")
			buttons = append(buttons, b.texts("main :is(button, .button)")...)
		}
		assert.Equal(t, test.buttons, strings.Join(buttons, ", "), test.name)

		for page, text := range map[string]string{
			"grants": "No grants", "deliveries": "Nothing is undelivered", "usage": "mock/m", "audit": "may not see",
		} {
			b.visit(page)
			b.see("main", text)
		}
		b.click("button", "Sign out")
	}
}

func TestConsoleLetsAnAppKeyLookAfterItsOwnUsers(t *testing.T) {
	t.Parallel()
	b := openBrowser(rig.Start(t, rig.Options{Script: usesTenThousandTokens}))
	b.expected = []string{"404 (Not Found) " + b.URL + "/v1/agents/main/files/?"} // a folder that has had no file
	appOf(b.Cluster, "other").send(&broodv1.SendRequest{User: "bob", Text: "hello", Wait: true})
	app := appOf(b.Cluster, "shop")
	app.send(&broodv1.SendRequest{User: "ann", Text: "hello", Wait: true})
	b.do(chromedp.Navigate(b.URL + "/#/users"))
	b.signInWith(app.secret)
	b.click("tbody a", "Usage")
	b.see("dialog .stats", "10K")
	assert.Equal(t, []string{"ann"}, b.texts("tbody strong"))

	b.visit("files")
	b.see(".empty", "Nothing here")

	b.visit("jobs?form=new")
	b.fill("message", "Remind her.")
	b.fill("user", "ann")
	assert.Equal(t, []string{"Nowhere", "A webhook"}, optionsOf(b, "target"))
	b.click("button", "Add the job")
	b.see(".facts", "the user ann of the project shop")
	b.click("a", "Edit")
	b.replace("message", "Remind her twice.")
	b.click("button", "Save")
	b.see(".facts", "Remind her twice.")

	b.visit("keys?form=new")
	b.see("dialog h2", "Make a key")
	b.fill("name", "her browser")
	b.fill("user", "ann")
	assert.Equal(t, []string{"viewer", "app"}, optionsOf(b, "role"))
	b.click("button", "Make the key")
	b.see("tbody", "only the user ann")
}

func optionsOf(b *browser, menu string) []string {
	return evaluate[[]string](b, `[...document.querySelector("[name=%s]").options].map((o) => o.text)`, menu)
}

func TestConsoleMakesAndRevokesKeysAndAuditsThat(t *testing.T) {
	t.Parallel()
	b := openBrowser(rig.Start(t, rig.Options{}))
	b.expected = []string{"400 (Bad Request) " + b.URL + "/v1/keys"}
	b.signIn()
	b.click("nav a", "Keys")
	b.see(".empty", "No keys")
	b.click("a", "Make a key")
	b.fill("name", "storefront"+kb.Escape)
	b.count("dialog", 0)
	b.click("a", "Make a key")
	assert.Equal(t, "storefront", b.value("name"))
	b.choose("role", "KEY_ROLE_APP")
	b.fill("dailyCost", "5")
	b.replace("project", "default")
	b.click("button", "Make the key")
	b.see("dialog .problem", "default")
	b.checkLooks("key-form")
	b.replace("project", "shop")
	b.click("button", "Make the key")

	b.see("tbody", "$5.00 a day")
	secret := b.texts(".secret pre")[0]
	who, err := holderOf(b.Cluster, secret).GetCaller(b.Ctx, nil)
	require.NoError(t, err)
	assert.Equal(t, []any{auth.App, "shop"}, []any{who.GetRole(), who.GetProject()})
	b.checkLooks("keys")
	b.click("button", "I have saved it")
	b.count(".secret", 0)

	b.click("button", "Revoke")
	b.click("dialog button", "Revoke")
	b.see(".empty", "No keys")
	status, _ := b.HTTPAs(secret, http.MethodGet, b.URL+"/v1/runs", "")
	assert.Equal(t, http.StatusUnauthorized, status)
	b.choose("show", "all")
	b.see("tbody .badge", "revoked")

	b.click("nav a", "Audit")
	b.count("tbody tr", 3)
	assert.Equal(t, []string{"Revoked a key", "Made a key", "Signed in"}, b.texts("tbody strong"))
	b.checkLooks("audit")
	b.choose("action", "key created")
	b.count("tbody tr", 1)
	b.reload()
	b.see("tbody", who.GetKey().GetId())
	b.count("tbody tr", 1)
	b.fill("project", "other")
	b.see(".empty", "No entries")
}

func TestConsoleListsAndErasesUsers(t *testing.T) {
	t.Parallel()
	b := openBrowser(rig.Start(t, rig.Options{Script: usesTenThousandTokens}))
	app := appOf(b.Cluster, "shop")
	for _, user := range []string{"ann", "ann", "bob"} {
		app.send(&broodv1.SendRequest{User: user, Text: "words of " + user, Wait: true})
	}
	app.putFile("note.txt?user=ann", "hello")
	b.signIn()
	b.click("nav a", "Users")
	b.count("tbody tr", 2)
	b.checkLooks("users")
	ann := fmt.Sprintf("tr:nth-child(%d) ", slices.Index(b.texts("tbody strong"), "ann")+1)

	b.click(ann+"a", "Usage")
	b.see("dialog .stats", "20K")
	b.checkLooks("user-usage")
	b.back()
	b.click(ann+"a", "Files")
	b.see("tbody", "note.txt")
	b.back()

	b.click(ann+"button", "Erase")
	b.fill("confirmation", "bob")
	b.see("dialog button:disabled", "Erase")
	b.checkLooks("erase")
	b.replace("confirmation", "ann")
	b.click("dialog button", "Erase")
	b.count("tbody tr", 1)
	runs, err := app.ListRuns(b.Ctx, nil)
	require.NoError(t, err)
	require.Len(t, runs.GetRuns(), 1)
	assert.Equal(t, "bob", runs.GetRuns()[0].GetUser())
}
