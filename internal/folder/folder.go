// Package folder names the folders that runs work in, and says what can be done with them wherever they
// are kept. Package plain keeps them on a disk, and package stored in Postgres or S3.
package folder

import (
	"context"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"strings"
	"time"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/rights"
)

const (
	agentsPrefix = "agents/"
	copiesPrefix = "copies/"
)

// An ID names a folder: an agent's workspace, which is the operator's, a user's own folder, or a child's copy.
type ID struct {
	UserID string
	Name   string // agents/AGENT or copies/ID
}

// Of returns the folder in which an agent works for a run's user.
func Of(cfg *config.Config, agent *config.Agent, r *storev1.Rights) ID {
	if agent.Trusts(r) {
		return WorkspaceOf(cfg, agent)
	}
	return ID{UserID: r.GetUserId(), Name: agentsPrefix + agent.ID}
}

// WorkspaceOf returns an agent's workspace. Agents that share one all use the name of the first.
func WorkspaceOf(cfg *config.Config, agent *config.Agent) ID {
	return ID{UserID: rights.OperatorID, Name: agentsPrefix + cfg.OwnerOfWorkspace(agent).ID}
}

// CopyNamed returns one of a user's copies.
func CopyNamed(userID, name string) ID { return ID{UserID: userID, Name: copiesPrefix + name} }

// IsCopy reports whether the folder is a child's copy.
func (id ID) IsCopy() bool { return strings.HasPrefix(id.Name, copiesPrefix) }

// IsWorkspace reports whether the folder is an agent's workspace.
func (id ID) IsWorkspace() bool { return id.UserID == rights.OperatorID && !id.IsCopy() }

func (id ID) String() string { return id.UserID + "/" + id.Name }

// Dir returns where a folder lies on the disk. With a store that is in a worker's cache, and only for its config.
func Dir(cfg *config.Config, id ID) string {
	if agent := cfg.Agent(strings.TrimPrefix(id.Name, agentsPrefix)); agent != nil && id.IsWorkspace() {
		return agent.Workspace
	}
	return filepath.Join(cfg.UserRoot(id.UserID), id.Name)
}

// Kind is what an entry is.
type Kind string

// The kinds.
const (
	Absent    Kind = "" // there is nothing at the path
	File      Kind = "file"
	Directory Kind = "directory"
	Link      Kind = "link"
	// Rebuildable is a directory whose content is not stored. See IsRebuildable.
	Rebuildable Kind = "rebuildable"
)

// An Entry is one thing in a folder.
type Entry struct {
	// Path is clean, relative and has / between its parts. The folder itself is ".".
	Path       string
	Kind       Kind
	Mode       fs.FileMode // only the permissions
	Size       int64       // of a file
	ModifiedAt time.Time
	Target     string // of a link
	Digest     []byte // a file's SHA-256, where that is known without reading it
}

// DirectoriesAbove returns those that hold a path, the nearest first, without the folder itself.
func DirectoriesAbove(name string) []string {
	var above []string
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		above = append(above, dir)
	}
	return above
}

// A Listing asks for a page of a directory's entries, in the order of their paths' bytes.
type Listing struct {
	Path      string
	Recursive bool
	After     string // the last path of the page before
	Limit     int
}

// Files reads and changes folders from outside a run. No call follows a link. Errors that a caller can
// mend are refusals: NotFound for what is missing, and WrongState where a file and a directory clash.
type Files interface {
	// Stat gives a directory for ".", even if the folder has never been used.
	Stat(ctx context.Context, id ID, path string) (Entry, error)
	List(ctx context.Context, id ID, listing Listing) ([]Entry, error)
	Open(ctx context.Context, id ID, path string) (io.ReadSeekCloser, Entry, error)
	// Put makes or replaces an entry, whole or not at all, with the directories above it. It
	// reads Path, Kind, Mode and Target, and the content of a file. A zero Mode is the usual one.
	Put(ctx context.Context, id ID, entry Entry, content io.Reader) (Entry, error)
	// Remove takes a directory with all that is in it.
	Remove(ctx context.Context, id ID, path string) error
	// UserBytes adds up the CountedBytes of all that a user keeps.
	UserBytes(ctx context.Context, userID string) (int64, error)
}

// A Change is a path at which a copy differs from what it was made from. Files have their digests.
type Change struct{ Before, After Entry }

// Copies keeps the folders of children that work apart.
type Copies interface {
	// Copy makes a copy, whole or not at all. It does nothing if that exists.
	Copy(ctx context.Context, from, to ID) error
	// Changes lists what differs in a copy since it was made, by path.
	Changes(ctx context.Context, id ID) ([]Change, error)
	Delete(ctx context.Context, id ID) error
	ListCopies(ctx context.Context) ([]Copy, error)
}

// A Copy is one that exists, or that a killed process has left half made.
type Copy struct {
	ID     ID
	MadeAt time.Time
}

// A Store is where an installation keeps its folders.
type Store struct {
	Files
	Copies
}
