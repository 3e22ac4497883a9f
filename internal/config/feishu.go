package config

import (
	"cmp"
	"maps"
	"strings"

	"github.com/brood-agents/brood/internal/config/document"
)

const (
	feishuAPI = "https://open.feishu.cn"
	larkAPI   = "https://open.larksuite.com"
	// feishuPerson starts every open id.
	feishuPerson = "ou_"
)

// feishuFile has the keys that only a Feishu account takes.
type feishuFile struct {
	AppID        string                   `key:"appId" as:"id"`
	Domain       document.Located[string] `key:"domain"`
	Mode         document.Located[string] `key:"connectionMode"`
	GroupSenders Senders                  `key:"groupSenderAllowFrom"`
	Typing       *bool                    `key:"typingIndicator"`
	Names        *bool                    `key:"resolveSenderNames"`
}

// completeFeishu gives an account what its Feishu keys say.
func (l *loader) completeFeishu(v document.Value, a *Account, file feishuFile) {
	a.AppID = file.AppID
	if a.ID == "default" {
		a.AppID = cmp.Or(a.AppID, l.Getenv("FEISHU_APP_ID"))
		a.AppSecret = cmp.Or(a.AppSecret, Secret(l.Getenv("FEISHU_APP_SECRET")))
	}
	a.NoTyping = file.Typing != nil && !*file.Typing
	a.NoNames = file.Names != nil && !*file.Names
	if a.APIURL == feishuAPI {
		a.APIURL = l.feishuAddress(file.Domain)
	}
	a.Rooms = l.feishuGroups(v, a.Access, file.GroupSenders)
	a.GroupAllowFrom = nil
}

func (l *loader) feishuAddress(domain document.Located[string]) string {
	switch name := fold(domain.V); {
	case name == "lark":
		return larkAPI
	case document.IsHTTP(name):
		return domain.V
	case name != "" && name != "feishu":
		l.Fail(domain.At, "must be feishu, lark or a URL")
	}
	return feishuAPI
}

// feishuGroups puts who is heard where into rooms, as the other platforms have it. On Feishu, groupAllowFrom lists
// groups rather than people, and the entry "*" under groups gives defaults without letting any group in.
func (l *loader) feishuGroups(v document.Value, access Access, senders Senders) Rooms {
	groups := Rooms{}
	maps.Copy(groups, access.Rooms)
	delete(groups, "*")
	if access.GroupPolicy == AdmitAll {
		groups["*"] = access.Rooms["*"]
	}
	for _, entry := range access.GroupAllowFrom {
		id := entry[strings.LastIndex(entry, ":")+1:]
		if strings.HasPrefix(id, feishuPerson) {
			l.Warn(v, "groupAllowFrom lists groups on Feishu, so %q lets nobody in; use groupSenderAllowFrom", entry)
		}
		groups[id], _ = access.Rooms.Find(id)
	}
	for id, group := range groups {
		if len(group.Users) == 0 {
			group.Users = senders
			groups[id] = group
		}
	}
	return groups
}
