package auth

// JobPrefix starts the stored id of each job that the caller adds. All jobs share one table, and so no project or
// user can take an id from another, or learn of one. Nobody can choose an id with a colon. An admin's have no prefix.
func (c *Caller) JobPrefix() string {
	switch {
	case c.IsAdmin():
		return ""
	case c.UserID != "":
		return c.Project + ":" + c.UserID + ":"
	default:
		return c.Project + ":"
	}
}
