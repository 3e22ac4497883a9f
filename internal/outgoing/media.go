package outgoing

import (
	"path"
	"slices"
	"strings"
)

const mediaMark = "MEDIA:"

// MaxFiles is how many files go with one text.
const MaxFiles = 10

// WithFile adds the line that sends a file along with a text.
func WithFile(text, file string) string {
	return strings.TrimSpace(text + "\n" + mediaMark + `"` + file + `"`)
}

// SplitFiles takes the lines "MEDIA:path" out of a text, unless they are in a block of code, and returns their
// paths, each once. A web address is not fetched: it stays in the text, without the mark.
func SplitFiles(text string) (rest string, files []string) {
	if !strings.Contains(text, mediaMark) {
		return text, nil
	}
	var kept strings.Builder
	var fence string
	for line := range strings.Lines(text) {
		fence = fenceAfter(fence, strings.TrimSpace(line))
		file := fileIn(line)
		switch {
		case file == "" || fence != "":
			kept.WriteString(line)
		case strings.HasPrefix(file, "https://") || strings.HasPrefix(file, "http://"):
			kept.WriteString(file + "\n")
		case !slices.Contains(files, file):
			files = append(files, file)
		}
	}
	return trimIfChanged(kept.String(), text), files
}

// fenceAfter returns the fence of the code block that is open after a line, given the one that was open before.
func fenceAfter(open, line string) string {
	if !strings.HasPrefix(line, "```") && !strings.HasPrefix(line, "~~~") {
		return open
	}
	info := strings.TrimLeft(line, line[:1])
	signs := strings.TrimSuffix(line, info)
	switch {
	case open == "" && !strings.Contains(info, "`"):
		return signs
	case open != "" && info == "" && strings.HasPrefix(signs, open):
		return ""
	default:
		return open
	}
}

// fileIn returns what a line names, or "". Several words are a sentence, unless they are quoted or end as a file does.
func fileIn(line string) string {
	named, isMarked := strings.CutPrefix(strings.TrimSpace(line), mediaMark)
	if !isMarked {
		return ""
	}
	named = strings.TrimSpace(named)
	file := strings.Trim(named, "\"'`")
	extension := path.Ext(file)
	hasExtension := len(extension) > 1 && !strings.Contains(extension, " ")
	if file == named && strings.Contains(file, " ") && !hasExtension {
		return ""
	}
	return strings.TrimPrefix(file, "file://")
}
