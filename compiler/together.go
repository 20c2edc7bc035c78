package compiler

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl"
)

// CheckTogether reports what keeps pipelines from running in one process. Files
// that are only being checked may be meant to run apart, so for them a clash is a
// note, unless it is within one file, or between two names in one folder.
func CheckTogether(pipelines []*Pipeline) {
	named, claimed := map[string]*Pipeline{}, claims{}
	for _, p := range pipelines {
		if p.Doc.Root == nil {
			continue
		}
		if other := named[strings.ToLower(p.Plan.Name)]; other != nil {
			severity, at := p.Doc.EnvironmentSeverity(), cmp.Or(p.Doc.Root.Get("name"), p.Doc.Root)
			if filepath.Dir(other.Doc.Path) == filepath.Dir(p.Doc.Path) {
				severity = dsl.Error
			}
			p.Doc.Report(severity, at.Whole(), "%s is also named `%s`", other.Doc.Path, p.Plan.Name).Hint("give one of them another `name`")
		}
		named[strings.ToLower(p.Plan.Name)] = p
		for _, n := range p.Nodes {
			for _, claim := range n.Claims {
				claimed.add(claimant{claim, p, n.Name})
			}
		}
	}
}

type claimant struct {
	spec.Claim
	pipeline *Pipeline
	node     string
}

// claims are grouped by what follows their last colon, as only those can overlap.
type claims map[string][]claimant

func (c claims) add(claim claimant) {
	group, doc := claim.Resource[strings.LastIndexByte(claim.Resource, ':')+1:], claim.pipeline.Doc
	for _, owner := range slices.Backward(c[group]) {
		if !owner.Overlaps(claim.Claim) {
			continue
		}
		if owner.pipeline == claim.pipeline {
			doc.Errorf(claim.At, "%s is already used by `%s`", claim.Resource, owner.node).
				Hint("use it in one node, and let the others take that node as an input")
		} else {
			doc.Report(doc.EnvironmentSeverity(), claim.At.Whole(), "%s is already used by `%s` in %s", claim.Resource, owner.node, owner.pipeline.Doc.Path).
				Hint("the two pipelines cannot run in one process")
		}
		break
	}
	c[group] = append(c[group], claim)
}
