package rights

import (
	"crypto/sha256"
	"fmt"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
)

// The project and the user of whoever has the API token. Every database has that user.
const (
	DefaultProject = "default"
	OperatorID     = "00000000-0000-0000-0000-000000000001"
)

// Kind says where a user's name comes from.
type Kind = storev1.UserKind

// The kinds of user.
const (
	KindOperator = storev1.UserKind_USER_KIND_UNSPECIFIED
	KindNamed    = storev1.UserKind_USER_KIND_NAMED
	KindProject  = storev1.UserKind_USER_KIND_PROJECT
	KindSender   = storev1.UserKind_USER_KIND_SENDER
	KindLinked   = storev1.UserKind_USER_KIND_LINKED
	KindRoom     = storev1.UserKind_USER_KIND_ROOM
	KindHook     = storev1.UserKind_USER_KIND_HOOK
)

// A User is all that tells one user from another. The store gives each an id.
type User struct {
	Project string
	Kind    Kind
	Name    string
}

// OperatorUser is whoever runs brood.
var OperatorUser = User{Project: DefaultProject}

// Rights returns the rights of the user who has this id, with no further limit.
func (u User) Rights(id string) *storev1.Rights {
	return &storev1.Rights{Project: u.Project, UserId: id, UserKind: u.Kind, UserName: u.Name}
}

// UserOf says whose some rights are.
func UserOf(r *storev1.Rights) User { return User{r.GetProject(), r.GetUserKind(), r.GetUserName()} }

// UserOnly returns the rights of the same user with no further limit.
func UserOnly(r *storev1.Rights) *storev1.Rights { return UserOf(r).Rights(r.GetUserId()) }

// Operator returns the rights of the operator, which only the config limits.
func Operator() *storev1.Rights { return OperatorUser.Rights(OperatorID) }

// IsOperator reports whether rights are the operator's, however they are limited.
func IsOperator(r *storev1.Rights) bool { return r.GetUserId() == OperatorID }

// NamesUser reports whether rights say whose they are. Nothing is done for nobody.
func NamesUser(r *storev1.Rights) bool { return r.GetProject() != "" && r.GetUserId() != "" }

// UserAccount names what one user spends with one key. It follows from the
// user's name and not from the id, so that an erasure starts no new day.
func UserAccount(keyID string, user *storev1.Rights) string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %d %q", user.GetProject(), user.GetUserKind(), user.GetUserName()))
	return fmt.Sprintf("user:%s:%x", keyID, digest[:16])
}
