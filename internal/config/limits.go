package config

// Limits bound what one user, and all the users of one project, can store and queue. None binds the operator.
type Limits struct {
	User    UserLimits `key:"user"`
	Project Allowance  `key:"project"`
}

// An Allowance is what a user or a project may take up. Zero lifts a limit.
type Allowance struct {
	// StoredMiB counts transcripts and their images.
	StoredMiB int64 `key:"storedMiB" range:"0,1e9"`
	// QueuedTrees counts the trees that have not ended.
	QueuedTrees int `key:"queuedTrees"`
	// Jobs bounds those that the API adds. An agent can make only a few for each user.
	Jobs int64 `key:"jobs" range:"0,1e9"`
	// Keys bounds the live short-lived keys beside which an app key can make another.
	Keys int64 `key:"keys" range:"0,1e9"`
}

// UserLimits bound one user.
type UserLimits struct {
	Allowance
	// FilesMiB counts the files in the user's own folders.
	FilesMiB int64 `key:"filesMiB" range:"0,1e9"`
}

func (l *loader) readTenantLimits() {
	limits := &l.cfg.Limits
	limits.User.Allowance = Allowance{StoredMiB: 1 << 10, QueuedTrees: 10_000, Jobs: 1000, Keys: 100}
	limits.User.FilesMiB = 4 << 10
	limits.Project = Allowance{StoredMiB: 100 << 10, QueuedTrees: 100_000, Jobs: 100_000, Keys: 100_000}
	l.Decode(l.Get(l.Root, "limits"), limits)
}
