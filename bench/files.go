package main

import (
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

const (
	usualFiles     = 20_000
	bytesInAFile   = 10_000 // on average
	filesInAFolder = 20
)

// files measures stored folders on a repository, and on one ten times its size.
func files() {
	header("Files", "Import", "A command that changes one", "The same on plain folders", "A new worker's first command",
		"A child's first command in a copy", "The same on plain folders")
	for _, count := range []int{filesInAFolder, usualFiles / 10, usualFiles, 10 * usualFiles} {
		if strings.HasPrefix(fmt.Sprint(count, " "), *only) {
			measureRepository(count)
		}
	}
	if strings.HasPrefix("large", *only) {
		fmt.Println()
		measureLargeFile()
	}
}

func measureRepository(count int) {
	repository := must(os.MkdirTemp(scratch, ""))
	defer os.RemoveAll(repository)
	writeRepository(repository, count)
	config := fmt.Sprintf(`tools: {allow: ["exec", "sessions_spawn"]}, agents: {defaults: {workspace: %q}}`, repository)

	plain := install(config, nil)
	plainCommand, plainCopy := median(21, plain.changeOneFile), timed(plain.runChildInCopy)
	plain.remove()

	var b *installation
	imported := timed(func() { b = install(config, storeVariables(), "worker") })
	defer b.remove()
	b.changeOneFile()
	command, copied := median(21, b.changeOneFile), timed(b.runChildInCopy)
	b.processes[1].stop()
	b.env = append(b.env, "BROOD_CACHE="+filepath.Join(b.dir, "another-cache"))
	fetched := timed(func() {
		b.serve("worker")
		b.changeOneFile()
	})
	row(count, imported, command, plainCommand, fetched, copied, plainCopy)
}

// storeVariables name the store, and pass on those that say how to reach S3.
func storeVariables() []string {
	env := []string{"BROOD_WORKSPACE_STORE=" + *fileStore}
	for _, variable := range os.Environ() {
		if strings.HasPrefix(variable, "AWS_") {
			env = append(env, variable)
		}
	}
	return env
}

// writeRepository makes files that do not compress, most of them small, as a repository's are.
func writeRepository(dir string, count int) {
	content := rand.NewChaCha8([32]byte{})
	sizes := rand.New(content)
	for i := range count {
		folder := i / filesInAFolder
		path := filepath.Join(dir, fmt.Sprintf("part%d/package%d/file%d.go", folder/filesInAFolder, folder, i))
		data := make([]byte, int(sizes.ExpFloat64()*bytesInAFile))
		must(content.Read(data))
		check(os.MkdirAll(filepath.Dir(path), 0o755))
		check(os.WriteFile(path, data, 0o644))
	}
}

func (b *installation) remove() {
	b.stop()
	check(os.RemoveAll(b.dir))
}

func (b *installation) obey(order string) {
	run := must(b.Send(ctx, &broodv1.SendRequest{Text: order, SessionKey: newName(), Wait: true})).GetRun()
	if run.GetReply() != orderDone {
		log.Panicf("an order was not carried out: %q %s", run.GetReply(), run.GetError())
	}
}

// changeOneFile's command prints proofOfWork only if it has a file of the repository.
var changeOneFile = orderOf("exec",
	`{"command":"test -f part0/package0/file1.go && date +%N >> notes && echo `+proofOfWork+`"}`)

func (b *installation) changeOneFile() { b.obey(changeOneFile) }

func (b *installation) runChildInCopy() {
	b.obey(orderOf("sessions_spawn", `{"workspace":"copy","task":"`+changeOneFile+`"}`))
}

func measureLargeFile() {
	const size = 1 << 30
	b := install(`agents: {defaults: {workspace: "workspace"}}`, storeVariables(), "router")
	defer b.remove()
	transfer := func(method string, body io.Reader) (received int64) {
		req := must(http.NewRequest(method, b.url()+"/v1/agents/main/files/large", body))
		req.Header.Set("Authorization", "Bearer "+token)
		resp, err := httpClient.Do(req)
		check(err)
		defer resp.Body.Close()
		if resp.StatusCode != http.StatusOK {
			log.Panicf("%s: %s", method, must(io.ReadAll(resp.Body)))
		}
		return must(io.Copy(io.Discard, resp.Body))
	}
	up := timed(func() { transfer(http.MethodPut, io.LimitReader(rand.NewChaCha8([32]byte{}), size)) })
	down := timed(func() {
		if transfer(http.MethodGet, nil) != size {
			log.Panic("the download is not whole")
		}
	})
	header("1 GiB up", "Down", "The router's peak, MiB")
	row(up.Round(time.Millisecond), down.Round(time.Millisecond), b.processes[1].peakMemory())
}
