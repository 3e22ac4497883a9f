package e2e

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/brood-agents/brood/client"
	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/services/router/auth"
)

// folderStores are the values of workspaces.store that need no other server.
var folderStores = []string{"disk", "postgres"}

// onEachStore runs a test once for each place that folders can be kept in.
func onEachStore(t *testing.T, o rig.Options, test func(t *testing.T, c caller)) {
	t.Parallel()
	for _, store := range folderStores {
		t.Run(store, func(t *testing.T) {
			t.Parallel()
			own := o
			own.Config += fmt.Sprintf("workspaces: {store: %q},", store)
			test(t, startRelay(t, own))
		})
	}
}

// fileCall calls the files of the agent main. The path is as in a URL, and may have a query.
func (h keyHolder) fileCall(method, path, body string) (int, string) {
	h.c.T.Helper()
	return h.c.HTTPAs(h.secret, method, h.c.URL+"/v1/agents/main/files/"+path, body)
}

func (h keyHolder) answersFile(code int, method, path, body string) string {
	h.c.T.Helper()
	got, answer := h.fileCall(method, path, body)
	assert.Equal(h.c.T, code, got, "%s %s: %.300s", method, path, answer)
	return answer
}

func (h keyHolder) putFile(path, content string) {
	h.c.T.Helper()
	h.answersFile(http.StatusOK, http.MethodPut, path, content)
}

func (h keyHolder) getFile(path string) string {
	h.c.T.Helper()
	return h.answersFile(http.StatusOK, http.MethodGet, path, "")
}

// listed returns the paths of a directory's page, and the token of the next.
func (h keyHolder) listed(path string) (paths []string, next string) {
	h.c.T.Helper()
	page := &broodv1.ListFilesResponse{}
	require.NoError(h.c.T, protojson.Unmarshal([]byte(h.getFile(path)), page))
	for _, file := range page.GetFiles() {
		paths = append(paths, file.GetPath())
	}
	return paths, page.GetNextPageToken()
}

func (h keyHolder) paths(path string) []string {
	h.c.T.Helper()
	paths, _ := h.listed(path)
	return paths
}

// rawFileCall is fileCall with any body and headers. A length of -1 announces none.
func (h keyHolder) rawFileCall(method, path string, body io.Reader, length int64, header ...string) *http.Response {
	h.c.T.Helper()
	req, err := http.NewRequestWithContext(h.c.Ctx, method, h.c.URL+"/v1/agents/main/files/"+path, body)
	require.NoError(h.c.T, err)
	req.ContentLength = length
	req.Header.Set("Authorization", "Bearer "+h.secret)
	for pair := range slices.Chunk(header, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	resp, err := http.DefaultClient.Do(req)
	require.NoError(h.c.T, err)
	h.c.T.Cleanup(func() { _ = resp.Body.Close() })
	return resp
}

func TestFilesGoInAndOutOverHTTP(t *testing.T) {
	onEachStore(t, rig.Options{}, func(t *testing.T, c caller) {
		admin := holderOf(c.Cluster, rig.Token)
		admin.putFile("a/page.html", "<script>alert(1)</script>")
		assert.Equal(t, "<script>alert(1)</script>", c.read("a/page.html"))
		c.write("a.txt", "made by the agent")
		assert.Equal(t, "made by the agent", admin.getFile("a.txt"))

		//nolint:bodyclose // the test's end closes it
		part := admin.rawFileCall(http.MethodGet, "a/page.html", nil, 0, "Range", "bytes=1-6")
		text, err := io.ReadAll(part.Body)
		require.NoError(t, err)
		assert.Equal(t, http.StatusPartialContent, part.StatusCode)
		assert.Equal(t, "script", string(text))
		assert.Equal(t, "application/octet-stream", part.Header.Get("Content-Type"))
		assert.Equal(t, "attachment; filename=page.html", part.Header.Get("Content-Disposition"))
		assert.Equal(t, "nosniff", part.Header.Get("X-Content-Type-Options"))
		assert.Contains(t, part.Header.Get("Content-Security-Policy"), "sandbox")

		large := strings.Repeat(rand.Text(), 400_000) // over the limit of other requests
		admin.putFile("a/b/large", large)
		assert.True(t, admin.getFile("a%2Fb%2Flarge") == large)
		admin.putFile("empty/", "")
		assert.Equal(t, []string{"a", "a.txt", "empty"}, admin.paths(""))
		var all []string
		for token := ""; len(all) == 0 || token != ""; {
			var page []string
			page, token = admin.listed("?recursive=true&pageSize=2&pageToken=" + token)
			all = append(all, page...)
		}
		assert.Equal(t, []string{"a", "a.txt", "a/b", "a/b/large", "a/page.html", "empty"}, all)

		admin.answersFile(http.StatusBadRequest, http.MethodPut, "a", "a file for a directory")
		admin.answersFile(http.StatusBadRequest, http.MethodPut, "a.txt/inner", "below a file")
		admin.answersFile(http.StatusBadRequest, http.MethodPut, "full/", "a directory with content")
		admin.answersFile(http.StatusBadRequest, http.MethodPut, "x?mode=4755", "")
		admin.answersFile(http.StatusBadRequest, http.MethodGet, "?recursiv=true", "")
		admin.answersFile(http.StatusBadRequest, http.MethodDelete, "?recursive=true", "")
		admin.answersFile(http.StatusBadRequest, http.MethodDelete, "a", "")
		admin.answersFile(http.StatusOK, http.MethodDelete, "a?recursive=true", "")
		admin.answersFile(http.StatusNotFound, http.MethodGet, "a/page.html", "")
		admin.answersFile(http.StatusNotFound, http.MethodDelete, "a", "")
		assert.Contains(t, c.read("a/page.html"), "no such file")
		assert.Equal(t, 1, countRows(c.Cluster, "audit WHERE action = 'files-removed'"))
	})
}

func TestAPathStaysAPath(t *testing.T) {
	onEachStore(t, rig.Options{}, func(t *testing.T, c caller) {
		admin := holderOf(c.Cluster, rig.Token)
		for _, path := range []string{
			"../brood.json5", "a/../b", "%2E%2E%2Fbrood.json5", "a//b", "/etc/x", "%2Fetc%2Fx", "a/./b", "a%00b", "%FF",
			strings.Repeat("n", 256), strings.Repeat("n/", 1024) + "n",
		} {
			for _, method := range []string{http.MethodPut, http.MethodGet, http.MethodDelete} {
				assert.Contains(t, admin.answersFile(http.StatusBadRequest, method, path, ""), "the path")
			}
		}
		names := []string{
			"%2e%2e", "-rf", `..\up`, "a b?#&.txt", "e\u0301", "line\nbreak", strings.Repeat("n", 255), "é", "報告",
		}
		for _, name := range names {
			admin.putFile(url.PathEscape(name), name)
			assert.Equal(t, name, admin.getFile(url.PathEscape(name)))
		}
		assert.Equal(t, names, admin.paths(""))

		c.Write("outside/secret.txt", "outside")
		admin.putFile("out?target="+url.QueryEscape(c.path("outside")), "")
		admin.putFile("secret?target="+url.QueryEscape(c.path("outside/secret.txt")), "")
		calls := []string{"GET secret", "GET out/", "GET out/secret.txt", "PUT out/new", "DELETE out/secret.txt"}
		for _, call := range calls {
			method, path, _ := strings.Cut(call, " ")
			code, answer := admin.fileCall(method, path, "")
			assert.Contains(t, []int{http.StatusBadRequest, http.StatusNotFound}, code, "%s: %s", call, answer)
		}
		admin.putFile("secret", "in place of the link")
		admin.answersFile(http.StatusOK, http.MethodDelete, "out?recursive=true", "")
		assert.Equal(t, "outside", c.onDisk("outside/secret.txt"))
		assert.NoFileExists(t, c.path("outside/new"))
	})
}

func TestWhatIsHiddenFromRunsIsHiddenFromTheAPI(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{
		Config: `agents: {list: [{id: "main", workspace: "."}, {id: "side", workspace: "teams/side"}]},`,
		Files:  map[string]string{".env": "A=b", "notes.md": "mine", "teams/side/plan.md": "theirs"},
	})
	admin := holderOf(c, rig.Token)
	admin.putFile("letter.txt?user=ann", "ann's")
	assert.Equal(t, []string{"notes.md", "teams"}, admin.paths("?recursive=true"))
	for _, path := range []string{
		"brood.json5", "BROOD.json5", "base.json5", ".env", "exec-approvals.json", "data", "data/nats", "user-folders",
		"teams/side/plan.md",
	} {
		for _, method := range []string{http.MethodGet, http.MethodPut, http.MethodDelete} {
			admin.answersFile(http.StatusForbidden, method, path, "")
		}
	}
	admin.answersFile(http.StatusForbidden, http.MethodDelete, "teams?recursive=true", "")
	assert.FileExists(t, filepath.Join(c.Dir, "teams/side/plan.md"))
}

func TestOnlyAnAdminPutsWhatSteersGitOrTheAgent(t *testing.T) {
	options := rig.Options{Config: `agents: {list: [{id: "main"}, {id: "family", users: "shared"}]},`}
	onEachStore(t, options, func(t *testing.T, c caller) {
		admin, app := holderOf(c.Cluster, rig.Token), appOf(c.Cluster, "shop")
		for _, path := range []string{
			"repo/.git/hooks/pre-commit?mode=755&", "repo/.GIT/config?", "repo/.git?", "bare/HEAD?", "bare/config?",
			"bare/hooks/update?mode=755&", "link?target=x&", "AGENTS.md?", "agents.md?",
			"skills/x/SKILL.md?", "shared/x?",
		} {
			app.answersFile(http.StatusForbidden, http.MethodPut, path+"user=ann", "")
		}
		app.putFile("src/hooks/use.js?user=ann", "")
		app.putFile("run.sh?mode=755&user=ann", "echo ran")
		run := app.send(&broodv1.SendRequest{User: "ann", Text: `call exec {"command": "./run.sh"}`, Wait: true})
		assert.Equal(t, "<ran\n>", run.GetReply())
		assert.Empty(t, admin.paths(""), "the operator's workspace is another folder")

		inFamily := func(holder keyHolder, method, path string) int {
			code, _ := c.HTTPAs(holder.secret, method, c.URL+"/v1/agents/family/files/"+path, "text")
			return code
		}
		assert.Equal(t, http.StatusOK, inFamily(app, http.MethodPut, "list.txt"))
		assert.Equal(t, http.StatusOK, inFamily(admin, http.MethodPut, "AGENTS.md"))
		assert.Equal(t, http.StatusForbidden, inFamily(app, http.MethodDelete, "AGENTS.md"))
		for _, path := range []string{"AGENTS.md", "HEARTBEAT.md", ".agents/skills/x/SKILL.md", "run.sh?mode=755"} {
			assert.Equal(t, http.StatusForbidden, inFamily(app, http.MethodPut, path), path)
		}
		assert.Equal(t, 1, countRows(c.Cluster, "audit WHERE action = 'instructions-changed'"))
		viewer := admin.makeKey(&broodv1.CreateKeyRequest{Name: "v", Role: auth.Viewer})
		viewer.answersFile(http.StatusForbidden, http.MethodGet, "", "")
		app.keyForUser("bob").answersFile(http.StatusNotFound, http.MethodPut, "run.sh?user=ann", "")
	})
}

func TestAFileThatDoesNotFitOrBreaksOffChangesNothing(t *testing.T) {
	onEachStore(t, rig.Options{Config: `limits: {user: {filesMiB: 2}},`}, func(t *testing.T, c caller) {
		admin := holderOf(c.Cluster, rig.Token)
		neverSent, _ := io.Pipe()
		//nolint:bodyclose // the test's end closes it
		resp := admin.rawFileCall(http.MethodPut, "huge", neverSent, 1<<30+1, "Expect", "100-continue")
		assert.Equal(t, http.StatusRequestEntityTooLarge, resp.StatusCode)

		most := strings.Repeat("x", 3<<19)
		admin.putFile("one?user=ann", most)
		admin.putFile("one?user=ann", most) // it frees what it takes
		admin.putFile("one?user=bob", most)
		request := &broodv1.PutFileRequest{User: "ann", Path: "two"}
		_, err := admin.Upload(c.Ctx, request, strings.NewReader(most))
		assert.ErrorIs(t, err, client.ErrTooLarge)
		assert.ErrorContains(t, err, "limits.user.filesMiB")
		assert.Equal(t, []string{"one"}, admin.paths("?user=ann"))
		admin.answersFile(http.StatusOK, http.MethodDelete, "one?user=ann", "")
		admin.putFile("two?user=ann", most)

		admin.putFile("kept", "old")
		broken := io.MultiReader(strings.NewReader(most), iotest.ErrReader(errors.New("the source failed")))
		_, err = admin.Upload(c.Ctx, &broodv1.PutFileRequest{Path: "kept"}, broken)
		assert.ErrorContains(t, err, "the source failed")
		wrongSize := &broodv1.PutFileRequest{Path: "kept", Size: new(int64(9))}
		_, err = admin.Upload(c.Ctx, wrongSize, strings.NewReader("new"))
		assert.ErrorIs(t, err, client.ErrInvalidArgument)
		assert.Equal(t, "old", admin.getFile("kept"))
	})
}

// restartingWriter restarts the server after its first write.
type restartingWriter struct {
	bytes.Buffer
	c *rig.Cluster
}

func (w *restartingWriter) Write(data []byte) (int, error) {
	if w.Len() == 0 {
		w.c.Restart()
	}
	return w.Buffer.Write(data)
}

func TestADownloadOutlivesARestart(t *testing.T) {
	onEachStore(t, rig.Options{}, func(t *testing.T, c caller) {
		admin := holderOf(c.Cluster, rig.Token)
		content := make([]byte, 40<<20) // more than gRPC's window, or an upload's read-ahead
		rand.Read(content)
		_, err := admin.Upload(c.Ctx, &broodv1.PutFileRequest{Path: "large"}, bytes.NewReader(content))
		require.NoError(t, err)
		fetched := &restartingWriter{c: c.Cluster}
		file, err := admin.Download(c.Ctx, &broodv1.GetFileRequest{Path: "large"}, fetched)
		require.NoError(t, err)
		assert.EqualValues(t, len(content), file.GetSize())
		assert.True(t, bytes.Equal(content, fetched.Bytes()))
	})
}

// describeTree gives the mode and the content or target of all below a directory.
func describeTree(t *testing.T, top string) map[string]string {
	tree := map[string]string{}
	require.NoError(t, fs.WalkDir(os.DirFS(top), ".", func(name string, entry fs.DirEntry, err error) error {
		require.NoError(t, err)
		info, err := entry.Info()
		content, _ := os.ReadFile(filepath.Join(top, name))
		target, _ := os.Readlink(filepath.Join(top, name))
		tree[name] = fmt.Sprint(info.Mode(), target, string(content))
		return err
	}))
	delete(tree, ".")
	return tree
}

func TestTheCommandCopiesARepositoryThereAndBack(t *testing.T) {
	onEachStore(t, rig.Options{}, func(t *testing.T, c caller) {
		local := t.TempDir()
		setUp := exec.Command("sh", "-ec", `git init -q repo; cd repo; mkdir empty src; echo 'echo hi' > src/run.sh
			chmod 755 src/run.sh; ln -s src/run.sh link; touch nothing; git add .
			git -c user.name=A -c user.email=a@example.com commit -qm first`)
		setUp.Dir = local
		exits(t, 0, setUp)
		assert.Regexp(t, `^Put \d+ files \(.*\): repo\n$`,
			prints(c.Cluster, "files", "put", filepath.Join(local, "repo")))
		assert.Equal(t, "hi\n", c.sh("cd repo && git fsck --strict --no-progress && ./link"))
		assert.Regexp(t, `(?s)repo/empty/.*repo/link -> src/run.sh`, prints(c.Cluster, "files", "ls", "repo"))

		fetched := printsJSON(c.Cluster, &broodv1.ListFilesResponse{},
			"files", "get", "repo", filepath.Join(local, "back"))
		tree := describeTree(t, filepath.Join(local, "repo"))
		assert.Equal(t, tree, describeTree(t, filepath.Join(local, "back")))
		assert.Len(t, fetched.GetFiles(), len(tree))
		assert.Equal(t, "echo hi\n", prints(c.Cluster, "files", "get", "repo/src/run.sh", "-"))

		_, complaint := exits(t, 1, c.Command("files", "rm", "repo"))
		assert.Contains(t, complaint, "not empty")
		prints(c.Cluster, "files", "rm", "-r", "repo")
		assert.Empty(t, printsJSON(c.Cluster, &broodv1.ListFilesResponse{}, "files", "ls").GetFiles())
	})
}
