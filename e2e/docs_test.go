package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	"github.com/brood-agents/brood/internal/scripted"
	"github.com/brood-agents/brood/internal/store"
)

// A codeBlock is one fenced block of a page.
type codeBlock struct{ language, text string }

func readPage(t *testing.T, name string) string {
	page, err := os.ReadFile("../docs/" + name)
	require.NoError(t, err)
	return string(page)
}

func codeBlocks(page string) (blocks []codeBlock) {
	for _, match := range regexp.MustCompile("(?s)```(\\w+)\n(.*?)```").FindAllStringSubmatch(page, -1) {
		blocks = append(blocks, codeBlock{match[1], match[2]})
	}
	return blocks
}

// rowsOf runs a query, and returns each row as Postgres writes it.
func rowsOf(c *rig.Cluster, query string) []string {
	c.T.Helper()
	query = fmt.Sprintf("SELECT found::text FROM (%s) found", strings.TrimSuffix(strings.TrimSpace(query), ";"))
	rows, err := store.Collect(c.Ctx, c.DB, pgx.RowTo[string], query)
	require.NoError(c.T, err, query)
	return rows
}

func TestTheDocumentedQueriesAnswerTheirQuestions(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{
		Config: `agents: {list: [{id: "main"}, {id: "other"}]}`,
		Script: func(call *scripted.Call) scripted.Response {
			response := scripted.Say("done")
			switch {
			case call.Task() == "fail":
				return scripted.Fail(403, `{"error":{"message":"not \u0000 allowed"}}`)
			case call.Replies() == 0:
				missing := scripted.Tool("read", `{"path":"missing"}`)
				response = scripted.Use(missing, scripted.Tool("session_status", `{}`), missing)
			}
			response.Usage = scripted.Usage{Input: 1000, Output: 500}
			return response
		},
	})
	for _, session := range []string{"one", "two", "today"} {
		c.Wait(postIn(c, session, "fail"))
	}
	for _, session := range []string{"three", "four", "agent:other:five"} {
		c.Reply(postIn(c, session, "work"))
	}
	runSQL(c, "UPDATE runs SET ended_at = current_date - interval '1 hour' WHERE session_key <> 'agent:main:today'")

	page := readPage(t, "sql.md")
	queries := codeBlocks(page)
	require.Len(t, queries, 4)
	failures := rowsOf(c, queries[0].text)
	require.Len(t, failures, 1)
	assert.Regexp(t, `^\(model,"mock/m: .*allowed.*",2\)$`, failures[0])
	assert.Equal(t, []string{"(read,6,6)", "(session_status,0,3)"}, rowsOf(c, queries[1].text))
	assert.Equal(t, []string{"(main,0.0080,4)", "(other,0.0040,2)"}, rowsOf(c, queries[2].text))
	runSQL(c, "UPDATE model_calls SET cache_miss = 'expired' WHERE agent_id = 'main' AND outcome = 'ok' AND number = 2")
	assert.Equal(t, []string{"(main,expired,2,0.0040)"}, rowsOf(c, queries[3].text))
	assert.Equal(t, []string{"(6,0.0120)"},
		rowsOf(c, "SELECT count(*), round(sum(cost_usd)::numeric, 4) FROM model_calls WHERE outcome = 'ok'"))

	tables := regexp.MustCompile("(?m)^\\| `(\\w+)` \\|.*\\| (`.*`) \\|$").FindAllStringSubmatch(page, -1)
	require.NotEmpty(t, tables)
	for _, table := range tables {
		rowsOf(c, "SELECT project, user_id, "+strings.ReplaceAll(table[2], "`", "")+" FROM "+table[1])
	}
}

var (
	fencedBlock     = regexp.MustCompile("(?s)```.*?```")
	markdownHeading = regexp.MustCompile(`(?m)^#+ (.+)$`)
	markdownLink    = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	notInAnchor     = regexp.MustCompile(`[^\pL\pN_ -]`)
)

// proseOf returns a Markdown file without its fenced blocks.
func proseOf(t *testing.T, path string) string {
	page, err := os.ReadFile(path)
	require.NoError(t, err)
	return fencedBlock.ReplaceAllString(string(page), "")
}

// anchorsOf returns the anchors that GitHub makes of a page's headings.
func anchorsOf(prose string) (anchors []string) {
	for _, heading := range markdownHeading.FindAllStringSubmatch(prose, -1) {
		words := notInAnchor.ReplaceAllString(strings.ToLower(heading[1]), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}
	return anchors
}

func TestTheDocumentedLinksResolve(t *testing.T) {
	t.Parallel()
	pages, err := filepath.Glob("../docs/*.md")
	require.NoError(t, err)
	require.NotEmpty(t, pages)
	pages = append(pages, "../README.md", "../CHANGELOG.md", "../CONTRIBUTING.md")

	for _, page := range pages {
		for _, match := range markdownLink.FindAllStringSubmatch(proseOf(t, page), -1) {
			link := match[1]
			if strings.Contains(link, "://") {
				continue
			}
			path, anchor, hasAnchor := strings.Cut(link, "#")
			target := page
			if path != "" {
				target = filepath.Join(filepath.Dir(page), path)
			}
			_, err := os.Stat(target)
			assert.NoError(t, err, "%s links to %s", page, link)
			if err == nil && hasAnchor {
				assert.Contains(t, anchorsOf(proseOf(t, target)), anchor, "%s links to %s", page, link)
			}
		}
	}
}
