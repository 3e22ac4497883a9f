package markup

import "strings"

// Backslashed is the Escape of a platform on which a backslash makes each of these signs plain text.
func Backslashed(signs string) func(string) string {
	var pairs []string
	for _, sign := range signs {
		pairs = append(pairs, string(sign), `\`+string(sign))
	}
	return strings.NewReplacer(pairs...).Replace
}
