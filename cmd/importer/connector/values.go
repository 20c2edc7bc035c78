package connector

import (
	"path/filepath"
	"strings"

	"github.com/dataflow/dataflow/cmd/importer"
)

// Each function here spells a property for one kind of setting in the pipeline.
// Those that return a Value return nil for a blank property.

// fixed is for a setting that cannot vary by event.
func (p property) fixed() importer.Value {
	switch {
	case p.blank():
		return nil
	case p.deferred():
		return importer.Raw("${" + p.reference(p.name) + "}")
	}
	return importer.Fixed(trim(p.value))
}

// fixedList is for a list of such settings.
func (p property) fixedList() importer.List {
	var list importer.List
	for _, item := range p.items() {
		if !item.blank() {
			list = append(list, item.fixed())
		}
	}
	return list
}

// literal is for a setting that could vary by event.
func (p property) literal() importer.Value {
	if p.blank() || p.deferred() {
		return p.fixed()
	}
	return importer.Text(trim(p.value))
}

// expression is for a place inside an expression.
func (p property) expression() string {
	if !p.deferred() {
		return importer.Quote(trim(p.value))
	}
	name := p.reference(p.name)
	if strings.HasPrefix(name, "file:") {
		return "secret(" + importer.Quote(name) + ")"
	}
	return "env(" + importer.Quote(name) + ")"
}

// secret is a variable, whatever the property holds.
func (p property) secret(variable string) importer.Value {
	switch {
	case p.value == "":
		return nil
	case p.deferred():
		return importer.Raw("${" + p.reference(variable) + "}")
	}
	variable = p.t.Variable(variable, "from "+p.name)
	p.t.variables[variable] = p.value
	return importer.Raw("${" + variable + "}")
}

// password is secret for a whole property, which Connect trims.
func (p property) password(variable string) importer.Value {
	return p.part(trim(p.value)).secret(variable)
}

// url is fixed, or password if it holds a login.
func (p property) url(variable string) importer.Value {
	if importer.HasLogin(p.value) {
		return p.password(variable)
	}
	return p.fixed()
}

// file is for a setting that names a file.
func (p property) file() importer.Value {
	path := trim(p.value)
	if path == "" || p.deferred() {
		return p.fixed()
	}
	if p.t.Untrusted && !p.ofWorker && !p.t.allowsFile(path) {
		p.refuse("a request may name a file only if the worker file enables a FileConfigProvider " +
			"whose `allowed.paths` hold it, or names it as a trust store itself")
	}
	if !p.t.Live {
		if !filepath.IsAbs(path) && !strings.Contains(path, `:\`) {
			p.t.About("A relative path starts at this file's folder. In Connect it started at the worker's.")
		}
		return importer.Fixed(path)
	}
	path, err := filepath.Abs(path)
	if err != nil {
		p.refuse("%v", err)
	}
	return importer.Fixed(path)
}

// inlineFile is for a property that holds what the pipeline reads from a file.
func (p property) inlineFile(variable string) importer.Value {
	if p.blank() {
		return nil
	}
	variable = p.t.Variable(variable, "the path of a file with the PEM text of "+p.name)
	path := filepath.Join(string(filepath.Separator), "inline", p.name)
	p.t.variables[variable], p.t.files[path] = path, p.value
	return importer.Raw("${" + variable + "}")
}
