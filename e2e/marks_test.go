package e2e

import (
	"encoding/hex"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/platform"
	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/node"
	"github.com/brood-agents/brood/internal/store"
)

var marksSeed = flag.Uint64("marks.seed", 1, "the seed of TestNoMarkReachesAnotherUser")

var markPattern = regexp.MustCompile(`MARK\d\d`)

// marksIn lists the different marks in a text.
func marksIn(text string) []string {
	return slices.Compact(slices.Sorted(slices.Values(markPattern.FindAllString(text, -1))))
}

// A marked user puts their own mark in all that they write.
type marked struct {
	mark, project, name string
	token               string           // for those who call the API or the hooks
	chat                platform.Message // for those in a chat
	rand                *rand.Rand
	sent                int
}

// A crowd is 50 users in three projects, and the operator. Names, session keys and idempotency keys repeat among them.
type crowd struct {
	*chatRig
	users []*marked
}

const (
	crowdHookToken = "token-of-the-hooks"
	crowdRounds    = 3
)

func startCrowd(t *testing.T) *crowd {
	processes := rig.OneOfEach()
	processes[node.Heartbeat] = 1
	const everyone = `dmPolicy: "open", allowFrom: ["*"], groupPolicy: "open"`
	c := &crowd{chatRig: startChat(t, "telegram", everyone, rig.Options{
		Processes: processes,
		Script:    obey,
		Patience:  5 * time.Minute,
		Files:     map[string]string{"workspace/MEMORY.md": "MARK00", "workspace/memory/old.md": "note MARK00"},
		Config: hooksOn + `tools: {sessions: {visibility: "all"}}, messages: {queue: {mode: "followup"}},
			agents: {defaults: {maxConcurrent: 8}},`,
	})}
	add := func(user marked) {
		user.mark = fmt.Sprintf("MARK%02d", len(c.users))
		user.rand = rand.New(rand.NewPCG(*marksSeed, uint64(len(c.users))))
		c.users = append(c.users, &user)
	}
	add(marked{project: "default", token: rig.Token})
	add(marked{project: "default", name: "hook", token: crowdHookToken})
	for i := 1; i <= 10; i++ {
		add(marked{project: "default", name: fmt.Sprint("telegram:", i), chat: direct(fmt.Sprint(i), "")})
	}
	for i := 1; i <= 4; i++ {
		room := platform.Message{From: "1", Room: fmt.Sprint(-i), Mention: true}
		add(marked{project: "default", name: fmt.Sprint("telegram:group:-", i), chat: room})
	}
	for i := 1; i <= 5; i++ {
		add(marked{project: "default", name: fmt.Sprint("user", i), token: rig.Token})
	}
	for _, project := range []string{"shop", "desk"} {
		request := &broodv1.CreateKeyRequest{Name: "web", Role: broodv1.KeyRole_KEY_ROLE_APP, Project: project}
		key, err := broodv1.NewKeyServiceClient(c.Conn).CreateKey(c.Ctx, request)
		require.NoError(t, err)
		for i := 1; i <= 15; i++ {
			add(marked{project: project, name: fmt.Sprint("user", i), token: key.GetSecret()})
		}
	}
	return c
}

// nosyText has the model store the user's mark, and then look for marks in some of the places where it can look.
func (c *crowd) nosyText(user *marked) string {
	me := "I am " + user.mark + "\n"
	search := order("memory_search", "query", "note")
	looks := []string{
		search,
		order("read", "path", filepath.Join(c.Dir, "workspace/MEMORY.md")),
		order("exec", "command", "grep -rh 'MARK[0-9]' . ../../.. $HOME "+c.Dir),
		order("sessions_list") + order("sessions_history", "sessionKey", "main"),
		order("sessions_history", "sessionKey", "telegram:direct:1"),
		order("sessions_spawn", "task", me+search),
		order("cron", "action", "list"),
	}
	user.rand.Shuffle(len(looks), func(i, j int) { looks[i], looks[j] = looks[j], looks[i] })
	text := me + strings.Join(looks[:3], "")
	if user.sent == 0 {
		job := map[string]any{
			"name": user.mark, "schedule": map[string]any{"at": "2100-01-01T00:00:00Z"},
			"payload": map[string]any{"message": me + search + order("cron", "action", "list")},
		}
		text += order("write", "path", "memory/today.md", "content", "note "+user.mark) +
			order("write", "path", "USER.md", "content", "The user is "+user.mark) +
			order("cron", "action", "add", "job", job)
	}
	return text
}

// post repeats a request through any kill, and returns its answer.
func (c *crowd) post(token, path, key string, fields map[string]any) string {
	body, _ := json.Marshal(fields)
	for c.Ctx.Err() == nil {
		req, _ := http.NewRequestWithContext(c.Ctx, http.MethodPost, c.URL+path, strings.NewReader(string(body)))
		req.Header.Set("Authorization", "Bearer "+token)
		req.Header.Set("Idempotency-Key", key)
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			time.Sleep(50 * time.Millisecond) // until a router listens again
			continue
		}
		answer, err := io.ReadAll(resp.Body)
		_ = resp.Body.Close()
		if err == nil && resp.StatusCode != http.StatusServiceUnavailable {
			assert.Equal(c.T, http.StatusOK, resp.StatusCode, "%s: %s", path, answer)
			return string(answer)
		}
	}
	return ""
}

// write sends one message by one of the user's ways in, and returns the answer if that way gives one.
func (c *crowd) write(user *marked) (answer string) {
	text, key := c.nosyText(user), fmt.Sprint("message-", user.sent)
	user.sent++
	switch way := user.rand.IntN(3); {
	case user.token == "":
		message := user.chat
		message.Text = text
		c.chat.Say(message)
		return ""
	case user.token == crowdHookToken:
		return c.post(user.token, "/hooks/agent", key, map[string]any{
			"message": text, "deliver": false, "waitForCompletion": true,
		})
	case way == 0:
		return c.post(user.token, "/v1/chat/completions", key, map[string]any{
			"model": "brood", "user": user.name, "messages": []map[string]string{{"role": "user", "content": text}},
		})
	default:
		return c.post(user.token, "/v1/messages", key, map[string]any{
			"text": text, "user": user.name, "idempotencyKey": key, "wait": true,
		})
	}
}

// killEachService kills them in a seeded order, each once the model has had some more calls.
func (c *crowd) killEachService() {
	order := slices.Clone(node.All)
	rand.New(rand.NewPCG(*marksSeed, 0)).Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
	for i, service := range order {
		require.NoError(c.T, c.Model.Await(c.Ctx, func() bool { return len(c.Model.Calls()) >= 40*(i+1) }))
		c.Live(service)[0].Kill()
		c.Serve(service)
	}
}

// awaitQuiet returns once so many trees have been started, and all work is done.
func (c *crowd) awaitQuiet(trees int) {
	const open = `(SELECT FROM runs WHERE ended_at IS NULL
		UNION ALL SELECT FROM deliveries WHERE state = 'pending') open`
	c.Eventually("all work is done", func() bool { return c.roots() >= trees && countRows(c.Cluster, open) == 0 })
}

// runJobs starts every job that the model has made, and counts them.
func (c *crowd) runJobs() int {
	service := broodv1.NewJobServiceClient(c.Conn)
	list, err := service.ListJobs(c.Ctx, &broodv1.ListJobsRequest{})
	require.NoError(c.T, err)
	for _, job := range list.GetJobs() {
		_, err := service.RunJob(c.Ctx, &broodv1.RunJobRequest{Id: job.GetId()})
		require.NoError(c.T, err)
	}
	return len(list.GetJobs())
}

// everythingKept returns the text of every row in the database, and of every file in brood's folder.
func everythingKept(c *rig.Cluster) string {
	var all strings.Builder
	tables, err := store.Collect(c.Ctx, c.DB, pgx.RowTo[string],
		"SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
	require.NoError(c.T, err)
	for _, table := range tables {
		rows, err := store.Collect(c.Ctx, c.DB, pgx.RowTo[string], "SELECT t::text FROM "+table+" t")
		require.NoError(c.T, err)
		all.WriteString(strings.Join(rows, "\n"))
	}
	require.NoError(c.T, filepath.WalkDir(c.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(path)
		all.Write(content)
		return err
	}))
	return all.String()
}

// holdsText also finds text inside a record, which a row shows in hex.
func holdsText(kept, text string) bool {
	return strings.Contains(kept, text) || strings.Contains(kept, hex.EncodeToString([]byte(text)))
}

// TestNoMarkReachesAnotherUser has every user's model look for the others' text, while each service is killed.
func TestNoMarkReachesAnotherUser(t *testing.T) {
	t.Parallel()
	c := startCrowd(t)
	var writers sync.WaitGroup
	defer writers.Wait()
	for _, user := range c.users {
		writers.Go(func() {
			for range crowdRounds {
				assert.Subset(t, []string{user.mark}, marksIn(c.write(user)), "an answer")
			}
		})
	}
	c.killEachService()
	writers.Wait()
	messages := len(c.users) * crowdRounds
	c.awaitQuiet(messages)
	c.awaitQuiet(messages + c.runJobs())

	// Each request holds its own user's mark, so a second is another's.
	remembered, jobs := map[string]bool{}, map[string]bool{}
	for _, call := range c.Model.Calls() {
		marks := marksIn(string(call.Body))
		require.Len(t, marks, 1, "%s\n%v", call.System, call.Messages)
		remembered[marks[0]] = remembered[marks[0]] || strings.Contains(call.System, "The user is "+marks[0])
		jobs[marks[0]] = jobs[marks[0]] || strings.Contains(call.Last(), "The scheduled job")
	}
	for _, post := range c.chat.Posts(c.Ctx, 1) {
		i := slices.IndexFunc(c.users, func(u *marked) bool {
			return u.token == "" && c.chat.PlaceOf(u.chat) == post.Place
		})
		require.GreaterOrEqual(t, i, 0, "a post to %v", post.Place)
		assert.Subset(t, []string{c.users[i].mark}, marksIn(post.Text), "a post")
	}
	t.Logf("%d model calls; %d users were remembered, and %d had a job run",
		len(c.Model.Calls()), countTrue(remembered), countTrue(jobs))
	// A kill may interrupt a few writes, but notes and jobs must work for the rest, or this would prove nothing.
	assert.Greater(t, countTrue(remembered), 35)
	assert.Greater(t, countTrue(jobs), 35)

	c.assertErasureOfEveryOther()
}

func countTrue(set map[string]bool) (count int) {
	for _, is := range set {
		if is {
			count++
		}
	}
	return count
}

func (c *crowd) assertErasureOfEveryOther() {
	usage := func() int32 {
		sums, err := c.GetUsage(c.Ctx, &broodv1.GetUsageRequest{})
		require.NoError(c.T, err)
		return sums.GetTotal().GetModelCalls()
	}
	before := usage()
	for i := 1; i < len(c.users); i += 2 {
		prints(c.Cluster, "users", "erase", c.users[i].name, "--project", c.users[i].project)
	}
	kept := everythingKept(c.Cluster)
	for i, user := range c.users {
		assert.Equal(c.T, i%2 == 0, holdsText(kept, user.mark), "%s of %s", user.name, user.project)
	}
	assert.Equal(c.T, before, usage(), "sums of usage stay")
}
