package main

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"io"
	"regexp"
)

const (
	// proofOfWork is orderDone to a shell, so that the word is in a command's output and not in the command.
	proofOfWork = "WORK''ED"
	orderDone   = "WORKED"
)

var orderPattern = regexp.MustCompile(`ORDER (\w+) ([0-9a-f]+)`)

// orderOf is a message that has the model call a tool, and say orderDone once it has seen that word.
func orderOf(tool, arguments string) string { return fmt.Sprintf("ORDER %s %x", tool, arguments) }

func obeyOrder(w io.Writer, body []byte) {
	order := orderPattern.FindSubmatch(body)
	switch {
	case bytes.Contains(body, []byte(orderDone)):
		writeStream(w, `{"content":"`+orderDone+`"}`, "stop")
	case bytes.Contains(body, []byte(`"tool_call_id"`)):
		writeStream(w, `{"content":"not yet"}`, "stop")
	default:
		call := fmt.Sprintf(callFormat, 0, order[1], must(hex.DecodeString(string(order[2]))))
		writeStream(w, `{"tool_calls":[`+call+`]}`, "tool_calls")
	}
}
