package record

import (
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

// A SessionName tells one session from all others. A key alone does not, since each user has keys of their own.
type SessionName struct{ UserID, Key string }

// SessionNamed returns the name of a user's session.
func SessionNamed(user *storev1.Rights, key string) SessionName {
	return SessionName{user.GetUserId(), key}
}

// A specifiedRun is a stored run, or the command that starts one.
type specifiedRun interface {
	GetRun() *broodv1.Run
	GetSpec() *storev1.Spec
}

// SessionOf names the session that a run is in.
func SessionOf(run specifiedRun) SessionName {
	return SessionNamed(run.GetSpec().GetRights(), run.GetRun().GetSessionKey())
}

// NameOf returns a stored session's name.
func NameOf(session *storev1.SessionRecord) SessionName {
	return SessionNamed(session.GetRights(), session.GetSession().GetKey())
}

// Expire makes the command that removes those of some sessions that have been idle since a time.
func Expire(names []SessionName, idleSince time.Time) *busv1.Expire {
	expire := &busv1.Expire{IdleSince: timestamppb.New(idleSince)}
	for _, name := range names {
		expire.Sessions = append(expire.Sessions, &busv1.SessionName{UserId: name.UserID, Key: name.Key})
	}
	return expire
}

// SessionNameFrom reads a name that came by the bus.
func SessionNameFrom(name *busv1.SessionName) SessionName {
	return SessionName{name.GetUserId(), name.GetKey()}
}

// forkMark ends the key of a session of a forked tree, before the short id of its first run.
const forkMark = ":fork:"

// ForkKey names the session in which a forked tree goes on from another. It keeps what that one's key says of it.
func ForkKey(key, runID string) string { return UnforkedKey(key) + forkMark + ShortID(runID) }

// UnforkedKey returns the key of the session from which a fork's comes in the end, or else the key itself.
func UnforkedKey(key string) string {
	original, _, _ := strings.Cut(key, forkMark)
	return original
}
