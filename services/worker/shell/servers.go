package shell

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"sync"
)

// serverLists holds a file for each tree that has a command on this worker. The commands' supervisors list in it
// the servers that they have seen started.
var serverLists = struct {
	sync.Mutex
	byTree map[string]*serverList
}{byTree: map[string]*serverList{}}

type serverList struct {
	file     *os.File
	commands int
}

// joinServers returns a tree's file for a command, which calls leave when it has ended.
func joinServers(treeID string) (_ *os.File, leave func(), err error) {
	serverLists.Lock()
	defer serverLists.Unlock()
	list := serverLists.byTree[treeID]
	if list == nil {
		file, err := newNamelessFile()
		if err != nil {
			return nil, nil, err
		}
		list = &serverList{file: file}
		serverLists.byTree[treeID] = list
	}
	list.commands++
	return list.file, func() {
		serverLists.Lock()
		defer serverLists.Unlock()
		list.commands--
		if list.commands == 0 {
			list.file.Close()
			delete(serverLists.byTree, treeID)
		}
	}, nil
}

// newNamelessFile returns a file that only its descriptors lead to, open for reading and appending.
func newNamelessFile() (*os.File, error) {
	path := filepath.Join(os.TempDir(), "brood-"+rand.Text())
	defer os.Remove(path)
	return os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE|os.O_EXCL, 0o600)
}
