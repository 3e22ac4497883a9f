package config_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/config/configtest"
)

func TestTheStoreOfWorkspaces(t *testing.T) {
	t.Setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:8333")
	assert.False(t, configtest.Parse(t, `{}`).Workspaces.IsStored())
	assert.Equal(t, config.InPostgres, configtest.Parse(t, `{workspaces: {store: " Postgres"}}`).Workspaces.Store)
	s3 := configtest.Parse(t, `{workspaces: {store: "S3://bucket/Some/Prefix/"}}`).Workspaces.S3
	assert.Equal(t, "http://127.0.0.1:8333 bucket Some/Prefix", s3.Endpoint+" "+s3.Bucket+" "+s3.Prefix)

	for _, wrong := range []string{`"postgresql"`, `"s3://"`, `"s3://key:secret@bucket"`, `"gs://bucket"`} {
		assert.ErrorContains(t, parseAt(t, "workspaces.store", wrong), "workspaces.store: must be", wrong)
	}
	assert.ErrorContains(t, parseAt(t, "workspaces.importFrom", `"old"`), "needs a workspaces.store")
	t.Setenv("AWS_ACCESS_KEY_ID", "only-the-id")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "")
	assert.ErrorContains(t, parseAt(t, "workspaces.store", `"s3://bucket"`), "needs both")
}

func TestUsersAreNotLentWhatNoSaveWouldTake(t *testing.T) {
	_, err := config.Parse(filepath.Join(t.TempDir(), "brood.json5"), []byte(`{workspaces: {store: "postgres"},
		agents: {defaults: {workspace: "w"}}, tools: {fs: {writePaths: [{path: "w/drop", users: "all"}]}}}`))
	assert.ErrorContains(t, err, "tools.fs.writePaths: lends")
}
