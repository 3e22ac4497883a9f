package config

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/config/document"
)

// Senders lists people by their platform's id, perhaps after "platform:" or "user:". "*" is anyone.
// Names are not matched, since their owners can change them.
type Senders []string

// Decode implements document.Decoder.
func (s *Senders) Decode(r *document.Reader, v document.Value) {
	v.Tag = `as:"id"`
	r.Decode(v, (*[]string)(s))
	for _, item := range v.Items() {
		if strings.HasPrefix(item.Node.Text, "@") {
			r.Warn(item, "brood knows senders by id, so a name lets nobody in")
		}
	}
}

// splitSender returns the platform that an entry names, if any, and its id as the platform writes it.
func splitSender(entry string) (Platform, string) {
	var platform Platform
	if prefix, rest, ok := strings.Cut(entry, ":"); ok && fold(prefix) != "user" {
		platform, entry = Platform(fold(prefix)), rest
	}
	if platform == "tg" {
		platform = Telegram
	}
	if platform == "lark" {
		platform = Feishu
	}
	id := strings.Trim(strings.TrimPrefix(entry, "user:"), "<@!> ")
	if number, ok := strings.CutPrefix(id, "+"); ok {
		id = strings.NewReplacer(" ", "", "-", "", "(", "", ")", "").Replace(number)
	}
	return platform, id
}

// Name says whether the list has this very sender.
func (s Senders) Name(platform Platform, sender string) bool {
	return slices.ContainsFunc(s, func(entry string) bool {
		on, id := splitSender(entry)
		return !strings.HasPrefix(entry, "@") && cmp.Or(on, platform) == platform && strings.EqualFold(id, sender)
	})
}

// Admit says whether the list has this sender, or "*".
func (s Senders) Admit(platform Platform, sender string) bool {
	return s.Name(platform, sender) || s.Name(platform, "*")
}

// Messages governs what happens to messages from chats.
type Messages struct {
	QueueCap   int
	Mentions   []*regexp.Regexp
	NoCommands bool // a slash in a chat starts an ordinary message
	// Owners each name their platform. Commanders, by platform or "*", replace the default of who may give commands.
	Owners     Senders
	Commanders map[string]Senders
	// ThreadIdle is how long a thread stays bound to a sub-agent that is not spoken to; 0 is for ever.
	ThreadIdle  time.Duration
	BindThreads bool

	queueMode    QueueMode
	queueModes   map[string]QueueMode
	historyLimit int
}

const (
	defaultHistoryLimit = 50
	maxHistoryLimit     = 500
)

// HistoryLimit is how many earlier messages of a group or a thread go to the model with one that addresses the bot.
func (m *Messages) HistoryLimit(account *Account) int {
	return min(*cmp.Or(account.HistoryLimit, &m.historyLimit), maxHistoryLimit)
}

// QueueMode says what a message does when its session has work.
type QueueMode busv1.QueueMode

// Decode implements document.Decoder.
func (m *QueueMode) Decode(r *document.Reader, v document.Value) {
	v.Tag = `enum:"collect,followup,steer,interrupt,queue=steer,steer-backlog=steer,steer+backlog=steer"`
	var word string
	r.Decode(v, &word)
	*m = QueueMode(busv1.QueueMode_value["QUEUE_MODE_"+strings.ToUpper(word)]) // followup is the unspecified one
}

// Queue returns the queue mode of a platform.
func (m *Messages) Queue(platform Platform) busv1.QueueMode {
	if mode, ok := m.queueModes[string(platform)]; ok {
		return busv1.QueueMode(mode)
	}
	return busv1.QueueMode(m.queueMode)
}

// Reach says where the message tool may send, besides the conversation that its tree came from.
type Reach struct {
	SamePlatform   bool `key:"allowWithinProvider"`
	OtherPlatforms bool `key:"allowAcrossProviders"`
}

func (l *loader) readMessages() {
	var file struct {
		Messages struct {
			Queue struct {
				Mode      QueueMode            `key:"mode"`
				ByChannel map[string]QueueMode `key:"byChannel"`
				Cap       int                  `key:"cap" range:"1,1000"`
			} `key:"queue"`
			GroupChat struct {
				Patterns     []document.Located[string] `key:"mentionPatterns"`
				HistoryLimit int                        `key:"historyLimit"`
			} `key:"groupChat"`
		} `key:"messages"`
		Commands struct {
			Text      *bool                     `key:"text"`
			AllowFrom map[string]Senders        `key:"allowFrom"`
			Owners    document.Located[Senders] `key:"ownerAllowFrom"`
		} `key:"commands"`
		Session struct {
			Threads struct {
				Enabled bool          `key:"enabled"`
				Spawn   bool          `key:"spawnSessions"`
				Idle    time.Duration `key:"idleHours" unit:"1h"`
			} `key:"threadBindings"`
		} `key:"session"`
	}
	queue := &file.Messages.Queue
	queue.Mode = QueueMode(busv1.QueueMode_QUEUE_MODE_COLLECT)
	queue.Cap = 20
	file.Messages.GroupChat.HistoryLimit = defaultHistoryLimit
	threads := &file.Session.Threads
	threads.Enabled = true
	threads.Spawn = true
	threads.Idle = 24 * time.Hour
	l.Decode(l.Root, &file)

	m := &l.cfg.Messages
	*m = Messages{
		QueueCap:     queue.Cap,
		NoCommands:   file.Commands.Text != nil && !*file.Commands.Text,
		Commanders:   foldKeys(file.Commands.AllowFrom),
		ThreadIdle:   threads.Idle,
		BindThreads:  threads.Enabled && threads.Spawn,
		queueMode:    queue.Mode,
		queueModes:   foldKeys(queue.ByChannel),
		historyLimit: file.Messages.GroupChat.HistoryLimit,
	}
	for _, pattern := range file.Messages.GroupChat.Patterns {
		compiled, err := regexp.Compile("(?i)" + pattern.V)
		if err != nil {
			l.Warn(pattern.At, "not used: %v", err)
			continue
		}
		m.Mentions = append(m.Mentions, compiled)
	}
	l.readOwners(file.Commands.Owners)
	for _, agent := range l.cfg.Agents {
		for _, scope := range []document.Value{l.Root, l.entries[agent]} {
			if message := scope.Peek("tools", "message"); message.IsSet() {
				l.Decode(l.Get(scope, "tools", "message", "crossContext"), &agent.Reach)
			}
		}
	}
}

func foldKeys[V any](in map[string]V) map[string]V {
	out := make(map[string]V, len(in))
	for key, v := range in {
		out[fold(key)] = v
	}
	return out
}

// readOwners gives each owner a platform, since one id can be two people on two platforms.
func (l *loader) readOwners(owners document.Located[Senders]) {
	var only Platform
	if accounts := l.cfg.Accounts; len(accounts) > 0 && accounts[0].Platform == accounts[len(accounts)-1].Platform {
		only = accounts[0].Platform
	}
	for _, entry := range owners.V {
		platform, id := splitSender(entry)
		platform = cmp.Or(platform, only)
		switch {
		case id == "*" || id == "" || strings.HasPrefix(entry, "@"):
			l.Warn(owners.At, "%q is not used: an owner is one person's id", entry)
		case platform == "":
			l.Warn(owners.At, "%q is not used: write its channel before it, as in telegram:%s", entry, id)
		default:
			l.cfg.Messages.Owners = append(l.cfg.Messages.Owners, string(platform)+":"+id)
		}
	}
	if !owners.At.IsSet() {
		l.cfg.Messages.Owners = solePeople(l.cfg.Accounts)
	}
}

// solePeople lists whoever is the only one in an account's allowFrom. A platform whose accounts
// each have another such person has no owner, since they would all share the operator's files.
func solePeople(accounts []*Account) Senders {
	byPlatform := map[Platform][]string{}
	var platforms []Platform
	for _, account := range accounts {
		if len(account.AllowFrom) != 1 {
			continue
		}
		_, id := splitSender(account.AllowFrom[0])
		known := byPlatform[account.Platform]
		if id == "*" || !account.AllowFrom.Name(account.Platform, id) || slices.Contains(known, id) {
			continue
		}
		byPlatform[account.Platform] = append(known, id)
		platforms = append(platforms, account.Platform)
	}
	var people Senders
	for _, platform := range platforms {
		if ids := byPlatform[platform]; len(ids) == 1 {
			people = append(people, string(platform)+":"+ids[0])
		}
	}
	return people
}

// OwnerChat returns the first of OwnerChats, or nil.
func (c *Config) OwnerChat() *storev1.ChatAddress {
	if chats := c.OwnerChats(); len(chats) > 0 {
		return chats[0]
	}
	return nil
}

// OwnerChats returns a direct chat with each owner who can be reached.
// It prefers an account that lets only that owner in.
func (c *Config) OwnerChats() []*storev1.ChatAddress {
	var chats []*storev1.ChatAddress
	for _, entry := range c.Messages.Owners {
		platform, id := splitSender(entry)
		own := slices.IndexFunc(c.Accounts, func(account *Account) bool {
			return account.Platform == platform && len(account.AllowFrom) == 1 && account.AllowFrom.Name(platform, id)
		})
		if own >= 0 {
			chats = append(chats, c.Accounts[own].DirectChat(id))
		} else if account := c.FirstAccount(string(platform)); account != nil {
			chats = append(chats, account.DirectChat(id))
		}
	}
	return chats
}

// UserPrefix marks a Discord or Feishu address that names a person rather than a conversation.
const UserPrefix = "user:"

// DirectChat returns the address of the account's direct chat with a person.
func (c Connection) DirectChat(user string) *storev1.ChatAddress {
	if c.Platform == Discord || c.Platform == Feishu {
		user = UserPrefix + user
	}
	return c.Chat(user, "")
}

// Target returns the address for a conversation as people write it:
// its id, "channel:ID", "chat:ID", "user:ID" or "ID:topic:N".
func (c Connection) Target(to string) *storev1.ChatAddress {
	to, thread, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(to), string(c.Platform)+":"), ":topic:")
	user, isMarked := strings.CutPrefix(to, UserPrefix)
	if isMarked || c.Platform == Feishu && strings.HasPrefix(to, feishuPerson) {
		return c.DirectChat(user)
	}
	for _, prefix := range []string{"channel:", "chat:", "+"} {
		to = strings.TrimPrefix(to, prefix)
	}
	return c.Chat(to, thread)
}

// Chat returns the address of one of the account's conversations.
func (c Connection) Chat(peer, thread string) *storev1.ChatAddress {
	return &storev1.ChatAddress{Channel: string(c.Platform), AccountId: c.ID, PeerId: peer, ThreadId: thread}
}
