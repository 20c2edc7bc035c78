package connector

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/dataflow/dataflow/cmd/importer"
	"github.com/dataflow/dataflow/dsl"
)

// The config providers that come with Kafka.
const (
	providerPackage   = "org.apache.kafka.common.config.provider."
	envProvider       = providerPackage + "EnvVarConfigProvider"
	fileProvider      = providerPackage + "FileConfigProvider"
	directoryProvider = providerPackage + "DirectoryConfigProvider"
)

var (
	// referencePattern matches ${provider:key} and ${provider:path:key}.
	referencePattern = regexp.MustCompile(`\$\{([^}:]*):(?:([^}:]*):)?([^}]*)\}`)
	variableName     = regexp.MustCompile(`^[A-Za-z_]\w*$`)
)

// providerClass is empty for a provider that the worker does not enable, whose
// references Connect leaves as text. With no worker file to go by, any is taken to
// be enabled, and the usual names to have their usual classes.
func (t *translation) providerClass(name string) string {
	if t.worker.values != nil || t.Live {
		if !slices.Contains(t.providerNames(), name) {
			return ""
		}
		return trim(t.worker.values["config.providers."+name+".class"])
	}
	switch name {
	case "env":
		return envProvider
	case "file":
		return fileProvider
	case "dir", "directory":
		return directoryProvider
	}
	return name
}

func (t *translation) providerNames() []string { return commaList(t.worker.values["config.providers"]) }

func commaList(text string) (items []string) {
	for item := range strings.SplitSeq(text, ",") {
		if item = trim(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// deferred reports whether a config provider has yet to give a part of the value.
// A pipeline for printing asks none.
func (p property) deferred() bool {
	return !p.t.Live && slices.ContainsFunc(referencePattern.FindAllStringSubmatch(p.value, -1), func(match []string) bool {
		return p.t.providerClass(match[1]) != ""
	})
}

// reference returns what to write between ${ and } for a deferred value. If that
// has to be a new variable, it is called variable.
func (p property) reference(variable string) string {
	match := referencePattern.FindStringSubmatch(p.value)
	if match[0] != trim(p.value) {
		return p.t.Variable(variable, "from "+p.name+", with what its config providers give")
	}
	class, place, key := p.t.providerClass(match[1]), match[2], match[3]
	switch {
	case class == envProvider && variableName.MatchString(key):
		return key
	case class == directoryProvider && !strings.Contains(place+key, "{"):
		return "file:" + path.Join(place, key)
	case class == fileProvider:
		return p.t.Variable(key, "the value of "+key+" in "+place)
	}
	return p.t.Variable(variable, "the value of "+match[0])
}

// resolve asks the config providers of a Live pipeline. What they give is not read again.
func (p property) resolve() string {
	if !p.t.Live {
		return p.written
	}
	return referencePattern.ReplaceAllStringFunc(p.written, func(reference string) string {
		match := referencePattern.FindStringSubmatch(reference)
		if p.t.providerClass(match[1]) == "" {
			return reference
		}
		value, err := p.t.provide(match[1], match[2], match[3])
		if err != nil {
			p.refuse("cannot resolve %s: %v", reference, dsl.Cause(err))
		}
		p.t.provided.Add(value)
		return value
	})
}

func (t *translation) provide(provider, place, key string) (string, error) {
	switch class := t.providerClass(provider); class {
	case envProvider:
		return t.provideVariable(provider, key)
	case directoryProvider:
		if !filepath.IsLocal(key) || filepath.Base(key) != key {
			return "", errors.New("the key is not the name of a file")
		}
		content, err := t.provideFile(provider, filepath.Join(place, key))
		return string(content), err
	case fileProvider:
		content, err := t.provideFile(provider, place)
		if err != nil {
			return "", err
		}
		// The error would quote a file that is meant to stay secret.
		values, err := importer.ReadProperties(content)
		if err != nil {
			return "", errors.New("the file is not a properties file in UTF-8")
		}
		value, ok := values[key]
		if !ok {
			return "", errors.New("the file has no such key")
		}
		return value, nil
	default:
		return "", fmt.Errorf("dataflow has Kafka's file, directory and environment providers, but not %s", class)
	}
}

func (t *translation) provideVariable(provider, name string) (string, error) {
	if pattern, ok := t.worker.values["config.providers."+provider+".param.allowlist.pattern"]; ok && !matchesWhole(pattern, name) {
		return "", errors.New("the provider's `allowlist.pattern` does not allow it")
	}
	value, ok := os.LookupEnv(name)
	if !ok {
		return "", errors.New("the variable is not set")
	}
	return value, nil
}

func (t *translation) provideFile(provider, path string) ([]byte, error) {
	if !t.providerAllows(provider, path) {
		return nil, errors.New("there is no such file within the provider's `allowed.paths`")
	}
	return readPlainFile(path)
}

// readPlainFile refuses a device or a pipe, which might never end.
func readPlainFile(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > importer.MaxFileBytes {
		return nil, fmt.Errorf("it is not a plain file of up to %s", dsl.Size(importer.MaxFileBytes))
	}
	return os.ReadFile(path)
}

func (t *translation) providerAllows(provider, path string) bool {
	allowed := commaList(t.worker.values["config.providers."+provider+".param.allowed.paths"])
	return len(allowed) == 0 || slices.ContainsFunc(allowed, func(folder string) bool { return within(folder, path) })
}

// within reports whether a file exists in or below a folder, once links are followed.
func within(folder, path string) bool {
	folder, errFolder := filepath.EvalSymlinks(folder)
	path, errPath := filepath.EvalSymlinks(path)
	relative, err := filepath.Rel(folder, path)
	return errors.Join(errFolder, errPath, err) == nil && filepath.IsLocal(relative)
}

// allowsFile reports whether a request may have a key store or keytab read.
func (t *translation) allowsFile(path string) bool {
	for name, value := range t.worker.values {
		if strings.HasSuffix(name, "truststore.location") && trim(value) == path {
			return true
		}
	}
	return slices.ContainsFunc(t.providerNames(), func(provider string) bool {
		class := t.providerClass(provider)
		return (class == fileProvider || class == directoryProvider) && t.providerAllows(provider, path)
	})
}
