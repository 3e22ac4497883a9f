// Package header has the HTTP headers by which a request says whose work it is, in either direction.
package header

import "net/url"

// The headers' names. Their values are percent-encoded, since a user's name is any text.
const (
	Project = "Brood-Project"
	User    = "Brood-User"
	Run     = "Brood-Run"
)

// Encode makes a name fit for a header.
func Encode(name string) string { return url.PathEscape(name) }

// Decode undoes Encode.
func Decode(value string) (string, error) { return url.PathUnescape(value) }
