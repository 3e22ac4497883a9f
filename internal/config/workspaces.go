package config

import (
	"cmp"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/brood-agents/brood/internal/config/document"
)

// WorkspaceStore is where folders are kept.
type WorkspaceStore string

// The stores.
const (
	OnDisk     WorkspaceStore = "disk"
	InPostgres WorkspaceStore = "postgres"
	InS3       WorkspaceStore = "s3"
)

// Workspaces says where workspaces and users' folders are kept. A change takes a restart.
type Workspaces struct {
	Store WorkspaceStore
	S3    S3
	// ImportFrom is a folder of an earlier installation, whose files are taken into the store once.
	ImportFrom string
}

// IsStored reports whether folders are kept in a store, of which workers hold only cached copies.
func (w Workspaces) IsStored() bool { return w.Store != OnDisk }

const awsEndpoint = "https://s3.amazonaws.com"

// S3 is a place in a bucket, and how to reach it.
type S3 struct {
	Bucket, Prefix string
	Endpoint       string // a URL
	Region         string
	// With no keys, those of the machine's role are used.
	AccessKeyID, SecretAccessKey, SessionToken Secret
}

func (l *loader) readWorkspaceStore() {
	var file struct {
		Store      document.Located[string] `key:"store"`
		ImportFrom document.Located[string] `key:"importFrom" as:"path"`
	}
	l.Decode(l.Get(l.Root, "workspaces"), &file)
	settings := &l.cfg.Workspaces
	settings.ImportFrom = cmp.Or(file.ImportFrom.V, l.Getenv("BROOD_IMPORT_FROM"))
	at := cmp.Or(file.Store.At, document.Value{Key: "BROOD_WORKSPACE_STORE"})
	named := strings.TrimSpace(cmp.Or(file.Store.V, l.Getenv("BROOD_WORKSPACE_STORE"), string(OnDisk)))
	settings.Store = WorkspaceStore(strings.ToLower(named))
	address, err := url.Parse(named)
	switch {
	case settings.Store == OnDisk && file.ImportFrom.V != "":
		l.Fail(file.ImportFrom.At, "needs a workspaces.store other than %q", OnDisk)
	case settings.Store == OnDisk, settings.Store == InPostgres:
	case err == nil && address.Scheme == "s3" && address.Host != "" && address.User == nil && address.RawQuery == "":
		settings.Store = InS3
		settings.S3 = l.readS3(at, address)
	default:
		l.Fail(at, `must be "disk", "postgres" or "s3://BUCKET/PREFIX"`)
	}
}

// readS3 takes the server and the keys from the variables that AWS's own tools read.
func (l *loader) readS3(at document.Value, address *url.URL) S3 {
	s3 := S3{
		Bucket:          address.Host,
		Prefix:          strings.Trim(address.Path, "/"),
		Endpoint:        cmp.Or(l.Getenv("AWS_ENDPOINT_URL_S3"), l.Getenv("AWS_ENDPOINT_URL"), awsEndpoint),
		Region:          cmp.Or(l.Getenv("AWS_REGION"), l.Getenv("AWS_DEFAULT_REGION")),
		AccessKeyID:     Secret(l.Getenv("AWS_ACCESS_KEY_ID")),
		SecretAccessKey: Secret(l.Getenv("AWS_SECRET_ACCESS_KEY")),
		SessionToken:    Secret(l.Getenv("AWS_SESSION_TOKEN")),
	}
	endpoint, err := url.Parse(s3.Endpoint)
	isHTTP := err == nil && (endpoint.Scheme == "http" || endpoint.Scheme == "https")
	if !isHTTP || endpoint.Host == "" || endpoint.User != nil || strings.Trim(endpoint.Path, "/") != "" {
		l.Fail(at, "needs an AWS_ENDPOINT_URL like https://HOST:PORT, with no path")
	}
	if (s3.AccessKeyID == "") != (s3.SecretAccessKey == "") {
		l.Fail(at, "needs both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or neither")
	}
	return s3
}

// OwnerOfWorkspace returns the first agent that has this one's workspace.
func (c *Config) OwnerOfWorkspace(agent *Agent) *Agent {
	return cmp.Or(c.workspaceOwners[agent.ShippedWorkspace], agent)
}

// InCache returns the config as a worker with a store uses it: the workspaces and the users' folders lie in dir.
func (c *Config) InCache(dir string) *Config {
	cached := *c
	cached.derived = &sync.Map{}
	cached.UsersDir = filepath.Join(dir, "users")
	cached.replacedFolders = []string{c.UsersDir}
	if c.Workspaces.ImportFrom != "" {
		cached.replacedFolders = append(cached.replacedFolders, c.Workspaces.ImportFrom)
	}
	cached.Agents = nil
	cached.agents = map[string]*Agent{}
	for _, agent := range c.Agents {
		workspace := filepath.Join(dir, "workspaces", c.OwnerOfWorkspace(agent).ID)
		cached.replacedFolders = append(cached.replacedFolders, agent.Workspace)
		moved := agent.movedTo(workspace)
		moved.forUsers = agent.forUsers.movedTo(workspace)
		moved.forUsers.forUsers = moved.forUsers
		cached.Agents = append(cached.Agents, moved)
		cached.agents[agent.ID] = moved
	}
	cached.DefaultAgent = cached.agents[c.DefaultAgent.ID]
	return &cached
}

// ReplacedFolders lists the folders on the disk for which InCache has put others.
func (c *Config) ReplacedFolders() []string { return c.replacedFolders }

// movedTo returns the agent with another workspace, and with the paths in that moved along.
func (a *Agent) movedTo(workspace string) *Agent {
	moved := *a
	moved.Workspace = workspace
	for _, paths := range []*[]string{
		&moved.FS.ReadPaths, &moved.FS.WritePaths, &moved.Exec.PathPrepend, &moved.Memory.ExtraPaths,
	} {
		*paths = slices.Clone(*paths)
		for i, path := range *paths {
			if document.Within(a.Workspace, path) {
				(*paths)[i] = workspace + strings.TrimPrefix(path, a.Workspace)
			}
		}
	}
	return &moved
}
