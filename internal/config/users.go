package config

import (
	"cmp"
	"path/filepath"
	"reflect"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/config/document"
	"github.com/brood-agents/brood/internal/json5"
	"github.com/brood-agents/brood/internal/rights"
)

// UserMode says whether an agent keeps its users apart.
type UserMode string

// The modes.
const (
	UsersApart  UserMode = "apart"
	UsersShared UserMode = "shared"
)

// Audience says whom a program, a variable or a path serves. Empty leaves it to the default for that kind of thing.
type Audience string

// The audiences.
const (
	ForOperator Audience = "operator"
	ForAll      Audience = "all"
)

// Decode implements document.Decoder.
func (a *Audience) Decode(r *document.Reader, v document.Value) {
	v.Tag = `enum:"operator,all"`
	*a = Audience(r.DecodeString(v))
}

// Trusts reports whether the agent treats a run's user as the operator. Such a run works in the agent's workspace,
// and has all the programs, variables and paths that the config names.
func (a *Agent) Trusts(r *storev1.Rights) bool { return rights.IsOperator(r) || a.Users == UsersShared }

// AsSeenBy returns the agent with only those variables and paths that serve a run's user. The result may be a
// copy, so compare its ID and not its address.
func (a *Agent) AsSeenBy(r *storev1.Rights) *Agent {
	if a.Trusts(r) {
		return a
	}
	return a.forUsers
}

// UserRoot returns the folder that holds all of a user's files, whichever agent made them.
func (c *Config) UserRoot(userID string) string { return filepath.Join(c.UsersDir, userID) }

// FolderOf returns where an agent works for a run's user: in its workspace, or in that user's own folder.
func (c *Config) FolderOf(agent *Agent, r *storev1.Rights) string {
	if agent.Trusts(r) {
		return agent.Workspace
	}
	return filepath.Join(c.UserRoot(r.GetUserId()), "agents", agent.ID)
}

func (l *loader) readUsersDir() {
	var file struct {
		Dir document.Located[string] `key:"usersDir" as:"path"`
	}
	l.Decode(l.Get(l.Root, "workspaces"), &file)
	dir := cmp.Or(file.Dir.V, filepath.Join(l.cfg.Dir, "user-folders"))
	l.cfg.UsersDir = dir
	at := cmp.Or(file.Dir.At, document.Value{Key: "workspaces.usersDir"})
	for _, agent := range l.cfg.Agents {
		switch {
		case document.Within(dir, agent.Workspace):
			l.Fail(at, "the users' folder %s holds the workspace of %s; name another", dir, agent.ID)
		case !document.Within(agent.Workspace, dir):
		case file.Dir.V != "":
			l.Fail(at, "lies in the workspace of %s; name a folder outside every workspace", agent.ID)
		default:
			l.Warn(at, "is not set, so the users' folders lie in the workspace of %s. No run reaches them there, "+
				"but its copies will hold them; name a folder outside it", agent.ID)
		}
	}
}

// A grantEntry is a path or a variable in a list. It is written as a string, or as an object that says whom it serves.
type grantEntry struct {
	value string
	users Audience
}

// Decode implements document.Decoder.
func (e *grantEntry) Decode(r *document.Reader, v document.Value) {
	if v.Node.Kind != json5.Object {
		e.value = r.DecodeString(v)
		return
	}
	key := "name"
	if v.Tag.Get("as") == "path" {
		key = "path"
	}
	value := r.Get(v, key)
	if !value.IsSet() {
		r.Fail(v, "needs a %s", key)
	}
	r.Decode(value, &e.value)
	r.Decode(r.Get(v, "users"), &e.users)
}

// A grantList holds the paths or variables of one key, and those of them that serve every user.
type grantList struct{ all, forUsers []string }

// readGrantList reads a key from the last of the blocks that has it. A "users" in a block speaks for the lists of
// that block and of the blocks before it. So an agent's own list is not lent by what the global block says.
func (l *loader) readGrantList(key string, tag reflect.StructTag, blocks ...document.Value) grantList {
	var entries []grantEntry
	var users Audience
	for _, block := range blocks {
		if list := l.Get(block, key); list.IsSet() {
			list.Tag = tag
			l.Decode(list, &entries)
			users = ForOperator
		}
		l.Decode(l.Get(block, "users"), &users)
	}
	var list grantList
	for _, entry := range entries {
		list.all = append(list.all, entry.value)
		if cmp.Or(entry.users, users) == ForAll {
			list.forUsers = append(list.forUsers, entry.value)
		}
	}
	return list
}

// lent holds what an agent's config lends to the users that the agent does not trust.
type lent struct {
	readPaths, writePaths, pathPrepend, passEnv, notes []string
}

// readGrants reads the paths and variables that an agent gets beyond its folder.
func (l *loader) readGrants(agent *Agent) {
	blocks := func(key string) []document.Value {
		return []document.Value{l.Get(l.Root, "tools", key), l.Get(l.entries[agent], "tools", key)}
	}
	const isPath = `as:"path"`
	readPaths := l.readGrantList("readPaths", isPath, blocks("fs")...)
	writePaths := l.readGrantList("writePaths", isPath, blocks("fs")...)
	pathPrepend := l.readGrantList("pathPrepend", isPath, blocks("exec")...)
	passEnv := l.readGrantList("passEnv", "", blocks("exec")...)

	agent.FS.ReadPaths = readPaths.all
	agent.FS.WritePaths = writePaths.all
	agent.Exec.PathPrepend = pathPrepend.all
	agent.Exec.PassEnv = passEnv.all
	for _, name := range passEnv.all {
		l.Getenv(name) // so that a secret among them is masked
	}
	for _, path := range writePaths.forUsers {
		if l.cfg.Workspaces.IsStored() && document.Within(agent.Workspace, path) {
			const format = "lends %s to every user, but with a workspaces.store they cannot write in the workspace"
			l.Fail(document.Value{Key: "tools.fs.writePaths"}, format, path)
		}
	}
	agent.lent.readPaths = readPaths.forUsers
	agent.lent.writePaths = writePaths.forUsers
	agent.lent.pathPrepend = pathPrepend.forUsers
	agent.lent.passEnv = passEnv.forUsers
}

// readUserModes comes after every section that writes to an agent, since it copies each.
func (l *loader) readUserModes() {
	for _, agent := range l.cfg.Agents {
		var file struct {
			Users UserMode `key:"users" enum:"apart,shared"`
		}
		l.decodeAgent(agent, &file)
		agent.Users = cmp.Or(file.Users, UsersApart)

		narrowed := *agent
		narrowed.FS = FS{WorkspaceOnly: true, ReadPaths: agent.lent.readPaths, WritePaths: agent.lent.writePaths}
		narrowed.Exec.PathPrepend = agent.lent.pathPrepend
		narrowed.Exec.PassEnv = agent.lent.passEnv
		narrowed.Memory.ExtraPaths = agent.lent.notes
		narrowed.forUsers = &narrowed
		agent.forUsers = &narrowed
	}
}
