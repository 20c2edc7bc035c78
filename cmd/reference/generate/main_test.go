package main

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"testing"
)

var repo = os.DirFS("../../..")

func TestGeneratedFilesAreFresh(t *testing.T) {
	files, err := generate(repo)
	if err != nil {
		t.Fatal(err)
	}
	pages, _ := fs.Glob(repo, "docs/reference/*")
	for _, name := range pages {
		if files[name] == nil {
			t.Errorf("%s is left over: run `go generate ./cmd/reference`", name)
		}
	}
	for name, want := range files {
		if got, _ := fs.ReadFile(repo, name); !bytes.Equal(got, want) {
			t.Errorf("%s is stale: run `go generate ./cmd/reference`", name)
		}
	}
}

func TestEverySettingIsDescribed(t *testing.T) {
	files, err := generate(repo)
	if err != nil {
		t.Fatal(err)
	}
	var comments map[string]string
	if err := json.Unmarshal(files["cmd/reference/comments.json"], &comments); err != nil {
		t.Fatal(err)
	}
	for key, comment := range comments {
		if comment == "" {
			t.Errorf("%s has no comment", key)
		}
	}
}
