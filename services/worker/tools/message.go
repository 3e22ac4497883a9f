package tools

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/outgoing"
	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/validate"
)

// maxMessageBytes is some dozens of chat messages.
const maxMessageBytes = 64 << 10

var _ = register(&Tool{
	Name: string(policy.Message),
	Description: "Send a chat message now, such as a note on progress. " +
		"Your final reply is delivered without this.",
	params: params{
		{
			name: "message", kind: aString, about: "The text, in Markdown",
			aliases: []string{"text", "content", "caption"},
		},
		{
			name: "media", kind: aString, about: "A file in your folder to send with it",
			aliases: []string{"mediaUrl", "file", "filePath", "path", "image"},
		},
		{
			name: "target", kind: aString, needs: otherChats, aliases: []string{"to", "chatId", "channelId"},
			about: "A conversation's id, or user:ID; the current one by default",
		},
		{name: "channel", kind: aString, needs: otherChats, about: "The platform, such as telegram"},
		{name: "accountId", kind: aString, needs: otherChats, about: "The bot's account, if the platform has several"},
		{name: "threadId", kind: aString, needs: otherChats, about: "A thread or topic of the target"},
		{name: "action", harmless: []string{"send"}, refusal: `the only action is "send"`},
		{
			name: "attachments", aliases: []string{"buffer"},
			refusal: "nothing was sent. Name one file of your folder in media, or several on lines MEDIA:path",
		},
	},
	Available: func(env *Env) bool {
		if env.Rights().GetBelowAdmin() { // the chat accounts are the operator's, and not a project's
			return false
		}
		here := env.Record.GetSpec().GetChat()
		return env.Config.Account(here.GetChannel(), here.GetAccountId()) != nil ||
			env.Agent.Reach.OtherPlatforms && len(env.Config.Accounts) > 0
	},
	Prepare: typed(prepareMessage),
})

type messageArgs struct{ Message, Media, Channel, Target, AccountID, ThreadID string }

func prepareMessage(_ context.Context, env *Env, args messageArgs) (*Call, error) {
	to, err := args.address(env)
	if err != nil {
		return refused(err)
	}
	if len(args.Message) > maxMessageBytes {
		return refused(refusal.New(refusal.Invalid, "message has %d bytes, and the limit is 64 KiB", len(args.Message)))
	}
	message, err := args.text()
	if err != nil {
		return refused(err)
	}
	if err := validate.Text("message", message); err != nil {
		return refused(err)
	}
	post := &busv1.Post{Address: &storev1.Address{Kind: &storev1.Address_Chat{Chat: to}}, Text: message}
	call := &Call{Action: &busv1.Action{Kind: &busv1.Action_Post{Post: post}}}
	if _, files := outgoing.SplitFiles(message); len(files) > 0 {
		call.BeforeAction = func(ctx context.Context) error { return errors.Join(env.KeepChatFiles(ctx, message)) }
	}
	return call, nil
}

// text returns the message with the line that names its file, if it has one.
func (args messageArgs) text() (string, error) {
	message := outgoing.Clean(args.Message)
	if args.Media == "" {
		return message, nil
	}
	message = outgoing.WithFile(message, args.Media)
	_, files := outgoing.SplitFiles(message)
	if !slices.Contains(files, strings.TrimPrefix(args.Media, "file://")) {
		return "", refusal.New(refusal.Invalid,
			"media must be the path of a file in your folder, and message must close its code blocks")
	}
	return message, nil
}

func (args messageArgs) address(env *Env) (*storev1.ChatAddress, error) {
	here := env.Record.GetSpec().GetChat()
	platform := cmp.Or(strings.ToLower(strings.TrimSpace(args.Channel)), here.GetChannel())
	id := here.GetAccountId()
	if args.AccountID != "" {
		id = config.NormalizeAccount(args.AccountID)
	}
	account := env.Config.Account(platform, id)
	if args.AccountID == "" && platform != here.GetChannel() {
		account = env.Config.FirstAccount(platform)
	}
	if account == nil {
		return nil, refusal.New(refusal.Invalid, "channel and accountId name no account that is switched on")
	}
	to := account.Target(args.Target)
	to.ThreadId = cmp.Or(strings.TrimSpace(args.ThreadID), to.GetThreadId())
	samePlatform := platform == here.GetChannel()
	sameAccount := samePlatform && account.ID == here.GetAccountId()
	switch {
	case sameAccount && agrees(to.GetPeerId(), here.GetPeerId()) && agrees(to.GetThreadId(), here.GetThreadId()):
		return here, nil
	case samePlatform && !env.Agent.Reach.SamePlatform:
		return nil, refusal.New(refusal.Forbidden,
			"only the current conversation can be written to (tools.message.crossContext.allowWithinProvider)")
	case !samePlatform && !env.Agent.Reach.OtherPlatforms:
		return nil, refusal.New(refusal.Forbidden,
			"another channel cannot be written to (tools.message.crossContext.allowAcrossProviders)")
	case to.GetPeerId() == "":
		return nil, refusal.New(refusal.Invalid, "target is needed for another conversation")
	}
	if err := validate.Key("target", to.GetPeerId()); err != nil {
		return nil, err
	}
	return to, validate.Key("threadId", to.GetThreadId())
}

// agrees reports whether a part of an address is left out, or is the actual one.
func agrees(asked, actual string) bool { return asked == "" || asked == actual }
