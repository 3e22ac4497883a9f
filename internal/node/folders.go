package node

import "github.com/brood-agents/brood/internal/folder"

// plainFolders returns the store that keeps folders on the disk.
func (n *node) plainFolders() folder.Store {
	return folder.Store{}
}
