package config

import (
	"cmp"
	"slices"
	"strings"

	"github.com/brood-agents/brood/internal/config/document"
)

// A Platform is a chat service that brood connects to. Its value is its key under "channels".
type Platform string

// The platforms.
const (
	Telegram Platform = "telegram"
	Discord  Platform = "discord"
	Slack    Platform = "slack"
	WhatsApp Platform = "whatsapp"
	Feishu   Platform = "feishu" // and Lark
)

// An Account is one bot on one platform.
type Account struct {
	Connection
	Access
	isDefault bool // its platform's defaultAccount
}

// A Connection is all that it takes to reach a platform. An account reconnects when it changes.
type Connection struct {
	Platform      Platform
	ID            string
	APIURL        string `key:"apiUrl,apiRoot"` // without a last slash
	Token         Secret `key:"botToken,token,accessToken"`
	AppToken      Secret `key:"appToken"`
	AppSecret     Secret `key:"appSecret"`
	VerifyToken   Secret `key:"verifyToken"`
	PhoneNumberID string `key:"phoneNumberId" as:"id"`
	// The rest is for Feishu, where each reaction and each look-up of a name counts against the app's quota.
	AppID             string
	NoTyping, NoNames bool
}

// Name is "platform:account".
func (c Connection) Name() string { return string(c.Platform) + ":" + c.ID }

// Admission says whom an account listens to.
type Admission string

// The kinds of admission.
const (
	AdmitPaired Admission = "pairing"
	AdmitListed Admission = "allowlist"
	AdmitAll    Admission = "open"
	AdmitNone   Admission = "disabled"
)

// Access says who may talk to an account.
type Access struct {
	DMPolicy       Admission `key:"dmPolicy" enum:"pairing,allowlist,open,disabled"`
	AllowFrom      Senders   `key:"allowFrom"`
	GroupPolicy    Admission `key:"groupPolicy" enum:"allowlist,open,disabled,allowall=open"`
	GroupAllowFrom Senders   `key:"groupAllowFrom"`
	RequireMention bool      `key:"requireMention"`
	Rooms          Rooms     `key:"groups,channels,guilds"`
	HistoryLimit   *int      `key:"historyLimit"` // see Messages.HistoryLimit
}

// Rooms holds groups, channels, guilds or topics by id, with "*" for any other.
type Rooms map[string]Room

// A Room narrows access to one group. What it leaves unset comes from the level above.
type Room struct {
	Enabled        *bool     `key:"enabled,allow"`
	Policy         Admission `key:"groupPolicy" enum:"allowlist,open,disabled"`
	RequireMention *bool     `key:"requireMention"`
	Users          Senders   `key:"allowFrom,users"`
	Roles          []string  `key:"roles" as:"id"`
	Rooms          Rooms     `key:"topics,channels"`
}

// Find returns the entry for the first of these ids that has one, or else the one for "*".
func (r Rooms) Find(ids ...string) (Room, bool) {
	for _, id := range append(slices.Clip(ids), "*") {
		for _, spelling := range []string{id, strings.ToLower(id)} {
			if room, ok := r[spelling]; ok {
				return room, true
			}
		}
	}
	return Room{}, false
}

// Account returns the account that is switched on under these names, or nil.
func (c *Config) Account(platform, id string) *Account {
	for _, account := range c.Accounts {
		if string(account.Platform) == platform && account.ID == id {
			return account
		}
	}
	return nil
}

// FirstAccount returns a platform's default account, or else its first, or nil.
func (c *Config) FirstAccount(platform string) *Account {
	var first *Account
	for _, account := range c.Accounts {
		if string(account.Platform) == platform && (first == nil || account.isDefault) {
			first = account
		}
	}
	return first
}

type accountFile struct {
	Account
	Enabled   bool                     `key:"enabled"`
	Name      document.Value           `key:"name"`
	TokenFile document.Located[string] `key:"tokenFile" as:"path"`
	Mode      document.Located[string] `key:"mode"`
	DM        struct {
		Enabled   bool      `key:"enabled"`
		Policy    Admission `key:"policy" enum:"pairing,allowlist,open,disabled"`
		AllowFrom Senders   `key:"allowFrom"`
	} `key:"dm"`
	feishu    feishuFile
	defaultID string
}

// decodeAccount lays the keys of a platform, or of one of its accounts, over file.
func (l *loader) decodeAccount(v document.Value, file *accountFile) {
	l.Decode(v, file)
	if file.Platform == Feishu {
		l.Decode(v, &file.feishu)
	}
}

func (l *loader) readChannels() {
	channels := l.Get(l.Root, "channels")
	var defaults struct {
		GroupPolicy Admission `key:"groupPolicy" enum:"allowlist,open,disabled"`
	}
	l.Decode(l.Get(channels, "defaults"), &defaults)
	for _, p := range []struct {
		name Platform
		api  string
	}{
		{Telegram, "https://api.telegram.org"},
		{Discord, "https://discord.com/api/v10"},
		{Slack, "https://slack.com/api"},
		{WhatsApp, "https://graph.facebook.com/v23.0"},
		{Feishu, feishuAPI},
	} {
		v := l.Get(channels, string(p.name))
		if !v.IsSet() {
			continue
		}
		shared := accountFile{Enabled: true, Account: Account{
			Connection: Connection{Platform: p.name, ID: "default", APIURL: p.api},
			Access:     Access{GroupPolicy: cmp.Or(defaults.GroupPolicy, AdmitListed), RequireMention: true},
		}}
		shared.DM.Enabled = true
		l.decodeAccount(v, &shared)
		l.Decode(l.Get(v, "defaultAccount"), &shared.defaultID)
		l.readAccounts(v, shared)
	}
}

// readAccounts adds a platform's accounts. A token at the platform's own level is the default account's alone.
func (l *loader) readAccounts(v document.Value, shared accountFile) {
	seen := map[string]bool{}
	for name, entry := range l.Each(l.Get(v, "accounts")) {
		own := shared
		own.ID = NormalizeAccount(name)
		if own.ID != "default" {
			own.Token = ""
			own.TokenFile = document.Located[string]{}
			own.AppToken = ""
			own.PhoneNumberID = ""
			own.feishu.AppID = ""
		}
		if seen[own.ID] {
			l.Fail(entry, "is the account %s again", own.ID)
		}
		seen[own.ID] = true
		l.decodeAccount(entry, &own)
		own.Enabled = own.Enabled && shared.Enabled
		l.addAccount(entry, own)
	}
	hasOwnBot := shared.Token != "" || shared.TokenFile.V != "" || shared.feishu.AppID != ""
	if !seen["default"] && (len(seen) == 0 || hasOwnBot) {
		l.addAccount(v, shared)
	}
}

func (l *loader) addAccount(v document.Value, file accountFile) {
	if !file.Enabled {
		return
	}
	a := file.Account
	a.isDefault = a.ID == NormalizeAccount(file.defaultID)
	mode := file.Mode
	if a.Platform == Feishu {
		l.completeFeishu(v, &a, file.feishu)
		mode = file.feishu.Mode
	}
	if a.Token == "" && file.TokenFile.V != "" {
		a.Token = l.SecretFile(file.TokenFile.At, file.TokenFile.V)
	}
	if prefix := strings.ToUpper(string(a.Platform)); a.ID == "default" {
		a.Token = cmp.Or(a.Token, Secret(l.Getenv(prefix+"_BOT_TOKEN")))
		a.AppToken = cmp.Or(a.AppToken, Secret(l.Getenv(prefix+"_APP_TOKEN")))
	}
	a.APIURL = strings.TrimRight(strings.TrimSpace(a.APIURL), "/")
	if !document.IsHTTP(a.APIURL) {
		l.Fail(cmp.Or(v.Peek("apiUrl"), v), "apiUrl must be an http or https URL")
	}
	a.DMPolicy = cmp.Or(a.DMPolicy, file.DM.Policy, AdmitPaired)
	if !file.DM.Enabled {
		a.DMPolicy = AdmitNone
	}
	if a.AllowFrom == nil {
		a.AllowFrom = file.DM.AllowFrom
	}
	if a.DMPolicy == AdmitAll && !slices.Contains(a.AllowFrom, "*") {
		l.Warn(v, `dmPolicy "open" needs allowFrom: ["*"]; until then only those in allowFrom are answered`)
	}
	for key := range a.Rooms {
		if byName(string(a.Platform), fold(key)) {
			l.Warn(v, "brood knows rooms by id, so %q lets no room in; write its id", key)
		}
	}
	l.switchOn(v, &a, mode)
}

// switchOn adds an account to the config, or warns of what keeps it from connecting.
func (l *loader) switchOn(v document.Value, a *Account, mode document.Located[string]) {
	isTwin := func(other *Account) bool {
		return other.Token == a.Token && other.PhoneNumberID == a.PhoneNumberID && other.AppID == a.AppID
	}
	switch {
	case a.Platform == WhatsApp && a.Token == "" && a.PhoneNumberID == "":
		l.Warn(v, "is off: brood uses WhatsApp's Cloud API, not WhatsApp Web; "+
			"set accessToken, phoneNumberId, appSecret and verifyToken")
	case a.Platform == WhatsApp && (a.Token == "" || a.PhoneNumberID == "" || a.AppSecret == "" || a.VerifyToken == ""):
		l.Warn(v, "is off: it needs accessToken, phoneNumberId, appSecret and verifyToken")
	case a.Platform == Slack && mode.At.IsSet() && fold(mode.V) != "socket":
		l.Warn(mode.At, "the account is off: brood connects to Slack only in Socket Mode")
	case a.Platform == Slack && (a.Token == "" || a.AppToken == ""):
		l.Warn(v, "is off: it needs botToken and appToken")
	case a.Platform == Feishu && mode.At.IsSet() && fold(mode.V) != "websocket":
		l.Warn(mode.At, `the account is off: brood has no webhook mode for Feishu; `+
			`write "websocket", and choose the long connection in the app's event settings`)
	case a.Platform == Feishu && (a.AppID == "" || a.AppSecret == ""):
		l.Warn(v, "is off: it needs appId and appSecret")
	case a.Platform == Feishu && slices.ContainsFunc(l.cfg.Accounts, isTwin):
		l.Warn(v, "is off: an account above it has the same appId")
	case a.Platform != Feishu && a.Token == "":
		l.Warn(v, "is off: it has no botToken")
	case slices.ContainsFunc(l.cfg.Accounts, isTwin):
		l.Warn(v, "is off: an account above it has the same token")
	default:
		l.cfg.Accounts = append(l.cfg.Accounts, a)
	}
}
