package workflow

import (
	"strings"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

// OutputText writes a workflow's reply for people: an item a line.
func OutputText(reply string) string {
	return joinItems(items(ParseJSON(reply)), "\n", func(v Value) string { return strings.TrimRight(text(v), "\n") })
}

// EnvelopeRequest gives an approval as the requiresApproval or requiresInput of Lobster's envelope.
func EnvelopeRequest(approval *broodv1.Approval) string {
	request := ParseJSON(approval.GetRequest())
	if request == nil { // a command asks, and not a step
		request = approvalRequest(approval.GetPrompt(), list(nil), str(approval.GetDetail()))
	}
	request = with(request, "resumeToken", str(approval.GetId()))
	request = with(request, "approvalId", str(approval.GetId()))
	return Encode(request)
}
