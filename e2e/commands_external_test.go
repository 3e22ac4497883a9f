//go:build external && linux

package e2e

import (
	"archive/zip"
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
)

func outputOf(t *testing.T, dir, line string) string {
	t.Helper()
	cmd := exec.Command("bash", "-ec", line)
	cmd.Dir = dir
	output, err := cmd.Output()
	require.NoError(t, err, line)
	return strings.TrimSpace(string(output))
}

// startToolchain gives a cluster whose agent "allowed" may reach a server, and whose agent "usual" may not.
// Both have the default limits, and may use the programs that are installed under root.
func startToolchain(
	t *testing.T, server *httptest.Server, root string, files map[string]string,
) (allowed, usual caller) {
	t.Cleanup(server.Close)
	c := startRelay(t, rig.Options{Files: files, Config: fmt.Sprintf(
		`tools: {fs: {readPaths: [%[1]q]}, exec: {pathPrepend: ["%[1]s/bin"]}},
		agents: {list: [{id: "allowed", workspace: "w", tools: {exec: {network: [%[2]q]}}},
			{id: "usual", workspace: "w"}]}`,
		root, server.Listener.Addr())})
	return c.as("allowed", ""), c.as("usual", "")
}

func TestGitCloneInACommand(t *testing.T) {
	t.Parallel()
	served := t.TempDir()
	outputOf(t, served, `git init -q r; cd r; echo text > file; git add .
		git -c user.name=n -c user.email=e commit -m one`)
	server := httptest.NewServer(&cgi.Handler{
		Path: outputOf(t, served, "git --exec-path") + "/git-http-backend",
		Env:  []string{"GIT_PROJECT_ROOT=" + served, "GIT_HTTP_EXPORT_ALL=1"},
	})
	allowed, usual := startToolchain(t, server, "/usr", nil)
	clone := "git clone -q " + server.URL + "/r && cat r/file"
	assert.Contains(t, usual.sh(clone), "Failed to connect")
	assert.Equal(t, "text\n", allowed.sh(clone))
	assert.Equal(t, "[No output.]", allowed.sh(`git config --global user.name n && git config --global user.email e &&
		cd r && git checkout -qb topic && git commit -q --allow-empty -m two && git pull -q origin HEAD`))
}

func TestNPMInstallInACommand(t *testing.T) {
	t.Parallel()
	served := t.TempDir()
	outputOf(t, served, `mkdir package; echo 'module.exports = "greetings"' > package/index.js
		echo '{"name": "greet", "version": "1.0.0", "scripts": {"install": "touch built"}}' > package/package.json
		tar czf greet.tgz package`)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/greet" {
			http.ServeFile(w, r, filepath.Join(served, "greet.tgz"))
			return
		}
		fmt.Fprintf(w, `{"name": "greet", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {"name": "greet",
			"version": "1.0.0", "hasInstallScript": true, "dist": {"tarball": "http://%s/greet.tgz"}}}}`, r.Host)
	}))
	nodeRoot := filepath.Dir(filepath.Dir(outputOf(t, served, "node -p process.execPath")))
	allowed, usual := startToolchain(t, server, nodeRoot, map[string]string{"w/package.json": "{}"})
	install := "npm install greet --no-audit --no-fund --no-update-notifier --fetch-retries 0 --registry " + server.URL
	assert.Contains(t, usual.sh(install), "EACCES")
	assert.Contains(t, allowed.sh(install), "added 1 package")
	assert.Equal(t, "greetings\n", allowed.sh(`test -f node_modules/greet/built && node -p 'require("greet")'`))
}

func TestGoTestInACommand(t *testing.T) {
	t.Parallel()
	const module = "module example.test/greet\n"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch filepath.Ext(r.URL.Path) {
		case ".mod":
			fmt.Fprint(w, module)
		case ".zip":
			archive := zip.NewWriter(w)
			defer archive.Close()
			source, _ := archive.Create("example.test/greet@v1.0.0/greet.go")
			fmt.Fprint(source, "package greet\nconst Text = `greetings`\n")
		default:
			fmt.Fprint(w, `{"Version": "v1.0.0"}`)
		}
	}))
	allowed, usual := startToolchain(t, server, outputOf(t, t.TempDir(), "go env GOROOT"), map[string]string{
		"w/go.mod": "module example.test/app\ngo 1.22\nrequire example.test/greet v1.0.0\n",
		"w/app_test.go": `package app
			import ("net"; "testing"; "example.test/greet")
			func TestOwnServer(t *testing.T) {
				server, err := net.Listen("tcp", "127.0.0.1:0")
				if err == nil { _, err = net.Dial("tcp", server.Addr().String()) }
				if err != nil { t.Fatal(err) }
				t.Log(greet.Text)
			}`,
	})
	t.Cleanup(func() { outputOf(t, allowed.Dir, "chmod -R u+w .") }) // Go's cache of modules is read-only
	test := "GOPROXY=" + server.URL + " GOSUMDB=off CGO_ENABLED=0 go test -mod=mod -vet=off -v"
	assert.Contains(t, usual.sh(test), "permission denied")
	assert.Regexp(t, `greetings\n--- PASS`, allowed.sh(test))
}
