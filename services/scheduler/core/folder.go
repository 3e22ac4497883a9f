package core

import "maps"

// A stored folder is leased to one worker for as long as a turn there has claimed it, and every
// other turn that claims it goes there too. So a step's own lease also fences the save that comes
// with it, and the folder needs no record: a new leader finds its lease among the running turns.
// Between turns the folder stays where it is cached, unless that worker has no room.

// maxIdleFolders bounds the folders whose last worker is remembered.
const maxIdleFolders = 100_000

const waitsForFolder = "its folder is in use on a worker that takes no more turns"

type folderLease struct {
	holder string
	turns  int
}

// claimFolder binds r to a folder. It goes on here if this is the place for that, and else queues again.
func (c *Core) claimFolder(r *run, name string) {
	if r.rec.GetFolder() != "" { // the config has changed, and its turn has the old one
		r.rec.Folder = name
		c.requeue(r)
		return
	}
	r.rec.Folder = name
	f := c.folders[name]
	if f != nil && f.holder != r.rec.GetHolder() && (f.turns > 0 || c.takesTurns(f.holder)) {
		c.requeue(r)
		return
	}
	c.leaseFolder(r)
	c.proceed(r, false)
}

func (c *Core) takesTurns(holderID string) bool {
	return c.pickHolder(worker, holderID, func(h *holder) bool { return h.id == holderID }) != nil
}

// leaseFolder makes r's turn one of those that keep its folder on its worker.
func (c *Core) leaseFolder(r *run) {
	name := r.rec.GetFolder()
	if name == "" {
		return
	}
	f := c.folders[name]
	if f == nil {
		if len(c.folders) > len(c.runs)+maxIdleFolders {
			maps.DeleteFunc(c.folders, func(_ string, f *folderLease) bool { return f.turns == 0 })
		}
		f = &folderLease{}
		c.folders[name] = f
	}
	f.holder = r.rec.GetHolder()
	f.turns++
	r.lease.folder = f
	r.awaitedFolder = ""
}

func (l *lease) releaseFolder() {
	if l.folder != nil {
		l.folder.turns--
		l.folder = nil
	}
}

// placeFor names the worker that r would best go to, and says whether it can go to no other.
func (c *Core) placeFor(r *run) (holderID string, only bool) {
	if f := c.folders[r.rec.GetFolder()]; f != nil {
		return f.holder, f.turns > 0
	}
	return r.rec.GetHolder(), false // which has the transcript in its cache
}

// stepAsideForFolder moves r, for which no worker was found, to a queue of those
// that wait for its folder, if that is the cause. So it holds up no other run.
func (c *Core) stepAsideForFolder(r *run) (moved bool) {
	if _, only := c.placeFor(r); !only || r.awaitedFolder != "" {
		return false
	}
	c.unqueue(r)
	r.awaitedFolder = r.rec.GetFolder()
	c.enterQueue(r)
	return true
}
