package document

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/joho/godotenv"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/brood-agents/brood/internal/json5"
)

// readEnv gathers variables. The first place to give one a value wins.
func (r *Reader) readEnv() {
	for _, pair := range os.Environ() {
		name, text, _ := strings.Cut(pair, "=")
		r.setenv(name, text)
	}
	if cwd, err := os.Getwd(); err == nil {
		r.readDotenv(filepath.Join(cwd, ".env"))
	}
	r.readDotenv(filepath.Join(r.Dir, ".env"))

	env := r.Get(r.Root, "env")
	read := func(name string, v Value) {
		r.used[v.Node] = true
		v.Tag = `as:"id"`
		var text string
		r.Decode(v, &text)
		if !variablePattern().MatchString(text) {
			r.setenv(name, text)
		}
	}
	for name, v := range r.Each(r.Get(env, "vars")) {
		read(name, v)
	}
	for name, v := range env.Members() {
		if v.Node.Kind == json5.String {
			read(name, v)
		}
	}
}

// Env returns the variables: those of the process, then of .env files, then of the file's own "env".
func (r *Reader) Env() map[string]string { return r.env }

// Getenv returns one of Env. Asking for it makes it the config's own, and so a secret to mask if it is named like one.
func (r *Reader) Getenv(name string) string {
	if namesSecret(name) {
		r.AddSecret(r.env[name])
	}
	return r.env[name]
}

func (r *Reader) setenv(name, text string) {
	if r.env[name] == "" {
		r.env[name] = text
	}
	if strings.HasPrefix(name, "BROOD_") && namesSecret(name) {
		r.AddSecret(text)
	}
}

// readDotenv only warns of a fault, since the file may belong to another program.
func (r *Reader) readDotenv(path string) {
	at := Value{Node: &json5.Node{Pos: json5.Pos{File: path}}}
	data, err := r.readFile(path)
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			r.Warn(at, "not read: %v", err)
		}
		return
	}
	vars, err := godotenv.UnmarshalBytes(data)
	if err != nil { // its text would quote the file's secrets
		r.Warn(at, "not read: each line must be NAME=value or a # comment")
		return
	}
	for name, text := range vars {
		r.setenv(name, text)
	}
}

var variablePattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\$?\$\{[A-Z_][A-Z0-9_]*\}`)
})

func isVariableName(name string) bool {
	written := "${" + name + "}"
	return variablePattern().FindString(written) == written
}

// expand replaces each ${VAR} in a string. An unset one stays as written, with a warning.
func (r *Reader) expand(v Value) (text string, complete bool) {
	complete = true
	text = variablePattern().ReplaceAllStringFunc(v.Node.Text, func(match string) string {
		if strings.HasPrefix(match, "$$") {
			return match[1:]
		}
		if text := r.variable(v, match[2:len(match)-1]); text != "" {
			return text
		}
		complete = false
		return match
	})
	return text, complete
}

func (r *Reader) variable(v Value, name string) string {
	if r.env[name] == "" {
		r.Warn(v, "the variable %s is not set", name)
	}
	return r.Getenv(name)
}
