package main

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"

	"google.golang.org/protobuf/encoding/protojson"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

// attachments are new in each message, since those that are in place are not stored again.
func attachments(s *stage, count int) []use {
	newRequest := func() *broodv1.SendRequest {
		request := &broodv1.SendRequest{Text: "File these.", SessionKey: newName(), Wait: true}
		for range count {
			file := &broodv1.Attachment{Name: newName() + ".bin", Data: make([]byte, 100_000)}
			must(rand.Read(file.GetData()))
			request.Attachments = append(request.Attachments, file)
		}
		return request
	}
	byGRPC := func() { expectCount(must(s.Send(ctx, newRequest())).GetRun().GetReply(), fine, 1) }
	byJSON := func() {
		expectCount(s.http("POST", "/v1/messages", string(must(protojson.Marshal(newRequest())))), fine, 1)
	}
	byCommand := func() {
		args := []string{"send", "--session", newName(), "File these."}
		for _, file := range newRequest().GetAttachments() {
			check(os.WriteFile(filepath.Join(s.dir, file.GetName()), file.GetData(), 0o600))
			args = append(args, "--attach", file.GetName())
		}
		expectCount(s.cli(args...), fine, 1)
	}
	return []use{{"gRPC", byGRPC}, {"JSON", byJSON}, {"`brood send`", byCommand}}
}

func folderOfFiles(s *stage, count int) []use {
	const files = "/v1/agents/main/files/"
	writeRepository(filepath.Join(s.dir, "project"), count)
	s.cli("files", "put", "--user", "ann", "project")
	get := func() {
		copied := newName()
		s.cli("files", "get", "--user", "ann", "project", copied)
		expectCount(fmt.Sprint(must(filepath.Glob(filepath.Join(s.dir, copied, "*/*/*")))), ".go", count)
	}
	return []use{
		{"`brood files put`", func() { s.cli("files", "put", "--user", newName(), "project") }},
		{"`brood files get`", get},
		{"`brood files ls`", func() {
			expectCount(s.cli("files", "ls", "--user", "ann", "--recursive"), ".go", count)
		}},
		{"A page of them, by HTTP", func() { s.http("GET", files+"project?user=ann&recursive=true", "") }},
		{"One more, by HTTP", func() { s.http("PUT", files+"project/"+newName()+"?user=ann", "More") }},
	}
}
