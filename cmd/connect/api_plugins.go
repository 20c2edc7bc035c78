package connect

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	plugins "github.com/dataflow/dataflow/cmd/importer/connector"
)

func (a *api) plugins(w http.ResponseWriter, _ *http.Request) error {
	type plugin struct {
		Class   string `json:"class"`
		Type    string `json:"type"`
		Version string `json:"version"`
	}
	var list []plugin
	for _, p := range plugins.Plugins() {
		list = append(list, plugin{p.Class, p.Type, p.Version})
	}
	return reply(w, http.StatusOK, list)
}

// definition describes a property, as forms for editing connectors expect.
type definition struct {
	Name          string   `json:"name"`
	Type          string   `json:"type"`
	Required      bool     `json:"required"`
	DefaultValue  *string  `json:"default_value"`
	Importance    string   `json:"importance"`
	Documentation string   `json:"documentation"`
	Group         string   `json:"group"`
	Width         string   `json:"width"`
	DisplayName   string   `json:"display_name"`
	Dependents    []string `json:"dependents"`
	OrderInGroup  int      `json:"order_in_group"`
	// Order is the name that Kafka 3 gave to OrderInGroup.
	Order int `json:"order"`
}

func define(settings []plugins.Setting) []definition {
	definitions := make([]definition, len(settings))
	for i, s := range settings {
		definitions[i] = definition{
			Name: s.Name, Type: s.Type, Required: s.Required, Importance: s.Importance, Documentation: s.Doc,
			Group: s.Group, Width: "NONE", DisplayName: s.Name, Dependents: []string{}, OrderInGroup: i + 1, Order: i + 1,
		}
		if !s.Required {
			definitions[i].DefaultValue = &s.Default
		}
	}
	return definitions
}

func (a *api) definitions(w http.ResponseWriter, r *http.Request) error {
	plugin := plugins.FindPlugin(r.PathValue("class"))
	if plugin == nil {
		return refuse(http.StatusNotFound, "Unknown plugin %s.", r.PathValue("class"))
	}
	return reply(w, http.StatusOK, define(plugin.Settings))
}

type validatedValue struct {
	Name              string   `json:"name"`
	Value             *string  `json:"value"`
	RecommendedValues []string `json:"recommended_values"`
	Errors            []string `json:"errors"`
	Visible           bool     `json:"visible"`
}

type validatedProperty struct {
	Definition definition     `json:"definition"`
	Value      validatedValue `json:"value"`
}

type validation struct {
	Name       string              `json:"name"`
	ErrorCount int                 `json:"error_count"`
	Groups     []string            `json:"groups"`
	Configs    []validatedProperty `json:"configs"`
}

// validate makes the checks that saving would, and so takes masked secrets too.
func (a *api) validate(w http.ResponseWriter, r *http.Request) error {
	body, err := readBody[properties](w, r)
	if err != nil {
		return err
	}
	class, config := r.PathValue("class"), body.over(nil)
	plugin := plugins.FindPlugin(class)
	if plugin == nil {
		return refuse(http.StatusBadRequest, "connector.class: Failed to find any class that implements Connector and which name matches %s", class)
	} else if config["connector.class"] == "" {
		return refuse(http.StatusBadRequest, "connector.class: Connector config contains no connector type")
	} else if named := plugins.FindPlugin(strings.TrimSpace(config["connector.class"])); named == nil || named.Class != plugin.Class {
		return refuse(http.StatusBadRequest, "Included connector type %s does not match request type %s", config["connector.class"], class)
	}
	all, err := a.connectors(r)
	if err != nil {
		return err
	}
	problems, shown := a.translator.check(config, all[config["name"]]), masked(config)

	// A problem may concern a property that no definition lists, such as a transform's.
	settings, errorsOf := slices.Clone(plugin.Definitions()), map[string][]string{}
	for _, problem := range problems {
		property := cmp.Or(problem.Property, "connector.class")
		errorsOf[property] = append(errorsOf[property], problem.Message)
		if !slices.ContainsFunc(settings, func(s plugins.Setting) bool { return s.Name == property }) {
			settings = append(settings, plugins.Setting{Name: property, Type: "STRING", Importance: "LOW", Group: "Other"})
		}
	}
	result := validation{Name: plugin.Class, ErrorCount: len(problems), Groups: []string{}}
	for _, d := range define(settings) {
		value := validatedValue{d.Name, d.DefaultValue, []string{}, append([]string{}, errorsOf[d.Name]...), true}
		if given, ok := shown[d.Name]; ok {
			value.Value = &given
		}
		if d.Group != "" && !slices.Contains(result.Groups, d.Group) {
			result.Groups = append(result.Groups, d.Group)
		}
		result.Configs = append(result.Configs, validatedProperty{d, value})
	}
	return reply(w, http.StatusOK, result)
}
