package core

// A worker holds a turn's transcript several times over: as records, as a request,
// and in the buffers that carry both. It says how much memory its turns may take,
// and is given turns only as far as their weights fit.
const (
	turnBytes     = 64 << 10
	bytesPerToken = 16
	// So many bytes of images take as much memory as a token.
	imageBytesPerToken = 4

	// A session's size is stored anew once it has changed by this many tokens, and by a quarter.
	contextStep = 4096
)

// contextTokens is the size of r's prompt, with its images counted by their memory.
func (r *run) contextTokens() int32 {
	prompt := r.rec.GetPrompt()
	return clampTokens(int64(prompt.GetTokens()) + prompt.GetImageBytes()/imageBytesPerToken)
}

// weight estimates the memory that a turn of r takes.
func (r *run) weight() int64 {
	tokens := max(r.contextTokens(), r.session.rec.GetContextTokens())
	return turnBytes + bytesPerToken*(int64(tokens)+r.unreadTokens)
}

// hasMemoryFor lets an idle worker take a turn of any size, as it could otherwise never run.
func (h *holder) hasMemoryFor(r *run) bool {
	return h.memoryLimit == 0 || len(h.leases) == 0 || h.memory+r.weight() <= h.memoryLimit
}

// weigh counts r's turn against its worker's memory, at its present size.
func (r *run) weigh() {
	l := r.lease
	l.holder.memory -= l.weight
	l.weight = r.weight()
	l.holder.memory += l.weight
}

// noteContextSize keeps the size of r's prompt for the session's next run, which cannot know it.
func (c *Core) noteContextSize(r *run) {
	s := r.session
	tokens, stored := r.contextTokens(), s.rec.GetContextTokens()
	change := max(tokens-stored, stored-tokens)
	if r.rec.GetPrompt() != nil && change >= max(contextStep, stored/4) {
		s.rec.ContextTokens = tokens
		c.touchSession(s)
	}
}
