package document

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/brood-agents/brood/internal/json5"
)

// A Secret prints as a mask. string(s) gives its value.
type Secret string

const mask = "[secret]"

func (Secret) String() string { return mask }

// GoString masks the secret under %#v.
func (Secret) GoString() string { return mask }

// MarshalText masks the secret in JSON and in logs.
func (Secret) MarshalText() ([]byte, error) { return []byte(mask), nil }

// minSecretLength keeps placeholders such as "ollama" from being masked wherever they occur.
const minSecretLength = 8

type secretProviders struct {
	Providers map[string]struct {
		Source    string   `key:"source" enum:"env,file,exec,store"`
		Path      string   `key:"path" as:"path"`
		Mode      string   `key:"mode" enum:"json,singlevalue"`
		Allowlist []string `key:"allowlist"`
	} `key:"providers"`
	Defaults map[string]string `key:"defaults"`
}

// Decode reads a string or a secret ref. One that cannot be found is empty, with a warning.
// Under the tag as:"setting" it may be a number or a boolean, and is masked only if its key is named like a secret.
func (s *Secret) Decode(r *Reader, v Value) {
	*s = Secret(strings.TrimSpace(r.secretText(v)))
	if v.Tag.Get("as") != "setting" || v.Node.Kind == json5.Object || namesSecret(v.Key) {
		r.AddSecret(strings.TrimPrefix(string(*s), "Bearer "))
	}
}

func (r *Reader) secretText(v Value) string {
	if v.Node.Kind == json5.Object {
		return r.secretRef(v)
	}
	switch isSetting := v.Tag.Get("as") == "setting"; {
	case isSetting && v.Node.Kind == json5.Number:
		return v.Node.Text
	case isSetting && v.Node.Kind == json5.Bool:
		return strconv.FormatBool(v.Node.Bool)
	case !r.want(v, json5.String):
		return ""
	}
	if name, ok := strings.CutPrefix(v.Node.Text, "$"); ok && isVariableName(name) {
		return r.variable(v, name)
	}
	text, complete := r.expand(v)
	if !complete {
		return ""
	}
	return text
}

// AddSecret notes a value that must be masked.
func (r *Reader) AddSecret(text string) { r.secrets[Secret(strings.TrimSpace(text))] = true }

// SecretFile returns the secret that is all of a file. One that cannot be read is empty, with a warning at v.
func (r *Reader) SecretFile(v Value, path string) Secret {
	text := strings.TrimSpace(r.fileSecret(v, path, true, ""))
	r.AddSecret(text)
	return Secret(text)
}

func (r *Reader) secretRef(v Value) string {
	var ref struct {
		Source   string `key:"source" enum:"env,file,exec,store"`
		Provider string `key:"provider"`
		ID       string `key:"id"`
	}
	r.Decode(v, &ref)
	name := cmp.Or(ref.Provider, r.secretProviders.Defaults[ref.Source], "default")
	provider := r.secretProviders.Providers[name]
	switch {
	case ref.Source == "" || ref.ID == "":
		r.Fail(v, "a secret ref needs source and id")
	case ref.Source == "env" && provider.Allowlist != nil && !slices.Contains(provider.Allowlist, ref.ID):
		r.Warn(v, "%s is not in secrets.providers.%s.allowlist", ref.ID, name)
	case ref.Source == "env":
		return r.variable(v, ref.ID)
	case ref.Source != "file":
		r.Warn(v, "brood reads secrets from env and file, not from %s", ref.Source)
	case provider.Path == "":
		r.Warn(v, "secrets.providers.%s.path is not set", name)
	default:
		return r.fileSecret(v, provider.Path, provider.Mode == "singlevalue", ref.ID)
	}
	return ""
}

// fileSecret returns a whole file, or the string that a JSON pointer names in it.
func (r *Reader) fileSecret(v Value, path string, whole bool, pointer string) string {
	data, err := r.readFile(path)
	if err != nil {
		r.Warn(v, "%v", err)
		return ""
	}
	if whole {
		return strings.TrimPrefix(string(data), "\ufeff")
	}
	node := r.parse(path, data)
	for key := range strings.SplitSeq(strings.TrimPrefix(pointer, "/"), "/") {
		node = node.Get(strings.NewReplacer("~1", "/", "~0", "~").Replace(key))
	}
	if node == nil || node.Kind != json5.String {
		r.Warn(v, "%s has no string at %s", path, pointer)
		return ""
	}
	return node.Text
}

// namesSecret judges a variable or a key by the end of its name.
func namesSecret(name string) bool {
	name = "." + strings.ToLower(name)
	endings := []string{".key", "_key", "-key", "apikey", "token", "secret", "password", "authorization"}
	return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(name, ending) })
}

// findSecrets notes the secrets written in a file, under keys that brood does not use as well.
func (r *Reader) findSecrets(node *json5.Node) {
	for _, item := range node.Items {
		r.findSecrets(item)
	}
	for _, member := range node.Members {
		if text := member.Value.Text; namesSecret(member.Key) && !strings.HasPrefix(text, "$") {
			r.AddSecret(text)
		}
		r.findSecrets(member.Value)
	}
}

// Secrets returns every secret that is worth masking, longest first. It is complete after Finish.
func (r *Reader) Secrets() []Secret {
	var secrets []Secret
	for secret := range r.secrets {
		if len(secret) >= minSecretLength {
			secrets = append(secrets, secret)
		}
	}
	slices.SortFunc(secrets, func(a, b Secret) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	return secrets
}
