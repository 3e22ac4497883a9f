package tools

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// minMasked spares words such as "none", which stand in for a key where none is needed.
const minMasked = 8

// secrets lists brood's own and those that the config names.
func (e *Env) secrets() []string {
	var secrets []string
	for _, secret := range append(slices.Clip(e.Config.Secrets()), e.Token) {
		if len(secret) >= minMasked {
			secrets = append(secrets, string(secret))
		}
	}
	return secrets
}

// Mask replaces each known secret in a text that is only shown.
func (e *Env) Mask(text string) string {
	for _, secret := range e.secrets() {
		text = strings.ReplaceAll(text, secret, "[secret]")
	}
	return text
}

// Text that may come back, such as a file's, gets a placeholder for each secret, from which the secret can be put
// back. A placeholder holds within one session, and only one who has the secret can work it out. So a run can get
// back no secret but those that were in its own data.
const placeholderStart = "[secret:"

func (e *Env) placeholderOf(secret string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", e.Rights().GetUserId(), e.Session.GetKey(), secret))
	return fmt.Sprintf("%s%x]", placeholderStart, sum[:8])
}

// HideSecrets puts placeholders in the place of secrets.
func (e *Env) HideSecrets(text string) string {
	for _, secret := range e.secrets() {
		if strings.Contains(text, secret) {
			text = strings.ReplaceAll(text, secret, e.placeholderOf(secret))
		}
	}
	return text
}

// RestoreSecrets undoes HideSecrets.
func (e *Env) RestoreSecrets(text string) string { return e.restore(text, e.secrets()) }

func (e *Env) restore(text string, secrets []string) string {
	if !strings.Contains(text, placeholderStart) {
		return text
	}
	for _, secret := range secrets {
		text = strings.ReplaceAll(text, e.placeholderOf(secret), secret)
	}
	return text
}

var errPlaceholder = errors.New("nothing was done: [secret:...] stands for a secret that is not shown to you. " +
	"Only write and edit put it back, and only in a file that has it. To copy it elsewhere, copy the file by a command")

// refusePlaceholders fails for a text that would be wrong where it is going, since it has a placeholder.
func (e *Env) refusePlaceholders(text string) error {
	if e.RestoreSecrets(text) != text {
		return errPlaceholder
	}
	return nil
}

// restoreInFile puts back into a file's new content the secrets that its old content has.
func (e *Env) restoreInFile(old, changed string) (string, error) {
	held := slices.DeleteFunc(e.secrets(), func(secret string) bool { return !strings.Contains(old, secret) })
	changed = e.restore(changed, held)
	return changed, e.refusePlaceholders(changed)
}
