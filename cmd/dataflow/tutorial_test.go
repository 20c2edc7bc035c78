package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// TestTutorial follows docs/tutorial.md, and expects to see what it shows.
func TestTutorial(t *testing.T) {
	page, err := os.ReadFile("../../docs/tutorial.md")
	if err != nil {
		t.Fatal(err)
	}
	blocks := regexp.MustCompile("(?ms)^```\\w+\n(.*?)^```").FindAllStringSubmatch(string(page), -1)
	next := func() string {
		block := blocks[0][1]
		blocks = blocks[1:]
		return block
	}
	dir := t.TempDir()
	save := func(name, content string) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	run := func(command string, status int) string {
		t.Helper()
		words := strings.Fields(command)
		cmd := exec.Command(words[0], words[1:]...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "XDG_STATE_HOME="+dir, "DEPLOY_ENV=")
		output, err := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() != status {
			t.Fatalf("%s: %v, want status %d\n%s", command, err, status, output)
		}
		return string(output)
	}
	// Log lines may come between those that the page shows.
	session := func(block string, status int) {
		t.Helper()
		command, shown, _ := strings.Cut(strings.TrimPrefix(block, "$ "), "\n")
		output := run(command, status)
		for line := range strings.Lines(shown) {
			if !strings.Contains(output, line) {
				t.Errorf("%s does not print %q:\n%s", command, line, output)
			}
		}
	}

	for command := range strings.Lines(next()) {
		run(command, 0)
	}
	save("access.log", next())
	pipeline := next()
	save("access.yaml", pipeline)
	session(next(), 0)
	session("dataflow rejected access.yaml\ndoes not match", 0)

	const filter = `path != "/healthz"`
	save("access.yaml", strings.Replace(pipeline, filter, "stauts >= 500", 1))
	session(next(), 1)
	for _, wrong := range []string{`status == "500"`, "ip != nil"} {
		save("access.yaml", strings.Replace(pipeline, filter, wrong, 1))
		run("dataflow validate access.yaml", 1)
	}

	transforms, _, _ := strings.Cut(pipeline, "sinks:")
	save("access.yaml", transforms+next())
	save("access.test.yaml", next())
	if session(next(), 0); len(blocks) > 0 {
		t.Errorf("%d blocks were not tried", len(blocks))
	}
}
