//go:build external && linux

package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/config/configtest"
	"github.com/brood-agents/brood/internal/folder/stored"
)

const (
	inS3        = `workspaces: {store: "s3://brood/files"},`
	s3KeyID     = "id-of-the-test"
	s3SecretKey = "secret-of-the-bucket"
)

var installSeaweedFS = sync.OnceValues(func() ([]byte, error) {
	install := exec.Command("external/install-seaweedfs")
	install.Stderr = os.Stderr
	return install.Output()
})

// An s3Server is SeaweedFS with the bucket brood, behind a proxy that can be down.
type s3Server struct {
	t       *testing.T
	client  *minio.Client
	url     string
	isDown  atomic.Bool
	refused atomic.Int64
}

func startS3(t *testing.T) *s3Server {
	program, err := installSeaweedFS()
	require.NoError(t, err)
	dir, address := t.TempDir(), rig.FreeAddress(t)
	const identities = `{"identities": [{"name": "brood", "actions": ["Admin", "Read", "Write", "List"],
		"credentials": [{"accessKey": %q, "secretKey": %q}]}]}`
	keys := filepath.Join(dir, "keys.json")
	require.NoError(t, os.WriteFile(keys, fmt.Appendf(nil, identities, s3KeyID, s3SecretKey), 0o600))
	args := []string{
		"server", "-dir=" + dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3", "-s3.config=" + keys,
		"-master.volumeSizeLimitMB=64", "-volume.max=20", "-volume.preStopSeconds=0",
		"-s3.port=" + portOf(address), "-s3.port.iceberg=0",
	}
	for _, port := range []string{"master.port", "volume.port", "filer.port"} {
		args = append(args, "-"+port+"="+portOf(rig.FreeAddress(t)))
	}
	for _, port := range []string{"master", "volume", "filer", "s3"} {
		args = append(args, "-"+port+".port.grpc="+portOf(rig.FreeAddress(t)))
	}
	startServer(t, "http://"+address+"/status", nil, strings.TrimSpace(string(program)), args...)

	s := &s3Server{t: t}
	s.client, err = minio.New(address, &minio.Options{Creds: credentials.NewStaticV4(s3KeyID, s3SecretKey, "")})
	require.NoError(t, err)
	require.NoError(t, s.client.MakeBucket(t.Context(), "brood", minio.MakeBucketOptions{}))
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.isDown.Load() {
			s.refused.Add(1)
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(proxy.Close)
	s.url = proxy.URL
	return s
}

func portOf(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}

func (s *s3Server) variables() []string {
	return []string{"AWS_ENDPOINT_URL=" + s.url, "AWS_ACCESS_KEY_ID=" + s3KeyID, "AWS_SECRET_ACCESS_KEY=" + s3SecretKey}
}

func (s *s3Server) countObjects(prefix string) (count int) {
	below := minio.ListObjectsOptions{Prefix: prefix, Recursive: true}
	for object := range s.client.ListObjectsIter(s.t.Context(), "brood", below) {
		require.NoError(s.t, object.Err)
		count++
	}
	return count
}

func TestFoldersInS3(t *testing.T) {
	t.Parallel()
	s3 := startS3(t)
	c := startOnPrivateDisks(t, 1, rig.Options{Config: inS3, Env: s3.variables(), Script: obey}).Cluster
	admin := holderOf(c, rig.Token)
	large := strings.Repeat("0123456789", 500_000)
	admin.putFile("large", large)
	tell(c, "s", orderCommand("cat large large > twice"))
	assert.True(t, admin.getFile("twice") == large+large)
	assert.Zero(t, countRows(c, "blocks WHERE data IS NOT NULL"))
	assert.NotContains(t, tell(c, "s", orderCommand("env")), s3SecretKey)

	// In an outage a call waits, and one that needs no file does not.
	s3.isDown.Store(true)
	waiting := postIn(c, "s", orderCommand("echo once >> log"))
	c.Eventually("the save has been tried for a while", func() bool { return s3.refused.Load() > 6 })
	tell(c, "other", "hello")
	s3.isDown.Store(false)
	c.Reply(waiting)
	moveToNewDisk(c, syscall.SIGKILL)
	assert.Equal(t, "once", strings.TrimSpace(tell(c, "s", orderCommand("cat log"))))

	tellAs(c, "alice", orderWrite("notes", "of alice"))
	ofAlice := "files/" + userIDOf(c, "alice")
	assert.Equal(t, 1, s3.countObjects(ofAlice))
	status, answer := c.HTTP(http.MethodDelete, "/v1/users/web:alice", "")
	require.Equal(t, http.StatusOK, status, answer)
	assert.Zero(t, s3.countObjects(ofAlice))

	admin.answersFile(http.StatusOK, http.MethodDelete, "large", "")
	admin.answersFile(http.StatusOK, http.MethodDelete, "twice", "")
	collectOnDays(c, s3, 2, 4)
	assert.Greater(t, s3.countObjects("files/"), 1, "a recent backup still finds its blocks")
	collectOnDays(c, s3, 10)
	assert.Equal(t, 1, s3.countObjects("files/"))
}

// collectOnDays does the scheduler's chore as it would on these days from now.
func collectOnDays(c *rig.Cluster, s3 *s3Server, days ...int) {
	cfg := configtest.Parse(c.T, "{}")
	cfg.Workspaces = config.Workspaces{Store: config.InS3, S3: config.S3{
		Bucket: "brood", Prefix: "files", Endpoint: s3.url, AccessKeyID: s3KeyID, SecretAccessKey: s3SecretKey,
	}}
	store, err := stored.Open(c.DB, func() *config.Config { return cfg })
	require.NoError(c.T, err)
	for _, day := range days {
		require.NoError(c.T, store.Collect(c.Ctx, time.Now().AddDate(0, 0, day)))
	}
}

func TestAWrongKeyOrBucketIsNamedAtTheStart(t *testing.T) {
	t.Parallel()
	s3 := startS3(t)
	c := rig.Start(t, rig.Options{Idle: true, Env: append(s3.variables(), "BROOD_WORKSPACE_STORE=s3://brood")})
	for variable, complaint := range map[string]string{
		"AWS_SECRET_ACCESS_KEY=a-wrong-secret": "SignatureDoesNotMatch",
		"BROOD_WORKSPACE_STORE=s3://missing":   "NoSuchBucket",
	} {
		for _, command := range []string{"serve worker", "doctor"} {
			cmd := c.Command(strings.Fields(command)...)
			cmd.Env = append(cmd.Env, variable)
			output, err := cmd.CombinedOutput()
			require.Error(t, err)
			assert.Contains(t, string(output), complaint)
			assert.NotContains(t, string(output), "a-wrong-secret")
		}
	}
}

func TestTheCodingExampleOutlivesItsWorkersOnS3(t *testing.T) {
	t.Parallel()
	runCodingUnderFaults(t, inS3, startS3(t).variables())
}
