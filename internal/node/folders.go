package node

import (
	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/folder/plain"
)

// plainFolders returns the store that keeps folders on the disk.
func (n *node) plainFolders() folder.Store {
	files := &plain.Files{Config: n.Config.Current, Private: n.Private, UserExists: n.db.UserExists}
	return folder.Store{Files: files, Copies: plain.Copies{Files: files}}
}
