package connect

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	plugins "github.com/dataflow/dataflow/cmd/importer/connector"
)

const notFound = "Connector %s not found"

type taskID struct {
	Connector string `json:"connector"`
	Task      int    `json:"task"`
}

type connectorInfo struct {
	Name   string            `json:"name"`
	Config map[string]string `json:"config"`
	Tasks  []taskID          `json:"tasks"`
	Type   string            `json:"type"`
}

func (a *api) info(name string, c *connector) connectorInfo {
	info := connectorInfo{Name: name, Config: masked(c.Config), Tasks: []taskID{}, Type: c.kind()}
	for task := range c.liveTasks() {
		info.Tasks = append(info.Tasks, taskID{name, task})
	}
	return info
}

func (a *api) list(w http.ResponseWriter, r *http.Request) error {
	all, err := a.connectors(r)
	if err != nil {
		return err
	}
	expand := r.URL.Query()["expand"]
	if expand == nil {
		return reply(w, http.StatusOK, append([]string{}, slices.Sorted(maps.Keys(all))...))
	}
	type expanded struct {
		Status connectorStatus `json:"status,omitzero"`
		Info   connectorInfo   `json:"info,omitzero"`
	}
	census, byName := a.census(a.version), map[string]expanded{}
	for name, c := range all {
		var e expanded
		if slices.Contains(expand, "status") {
			e.Status = census.status(name, c)
		}
		if slices.Contains(expand, "info") {
			e.Info = a.info(name, c)
		}
		byName[name] = e
	}
	return reply(w, http.StatusOK, byName)
}

func (a *api) show(w http.ResponseWriter, r *http.Request) error {
	name, c, err := a.find(r, notFound)
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, a.info(name, c))
}

func (a *api) showConfig(w http.ResponseWriter, r *http.Request) error {
	_, c, err := a.find(r, notFound)
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, masked(c.Config))
}

func (a *api) tasks(w http.ResponseWriter, r *http.Request) error {
	name, c, err := a.find(r, notFound)
	if err != nil {
		return err
	}
	type task struct {
		ID     taskID            `json:"id"`
		Config map[string]string `json:"config"`
	}
	info, tasks := a.info(name, c), []task{}
	if plugin := c.plugin(); plugin != nil {
		info.Config["task.class"] = strings.TrimSuffix(plugin.Class, "Connector") + "Task"
	}
	for _, id := range info.Tasks {
		tasks = append(tasks, task{id, info.Config})
	}
	return reply(w, http.StatusOK, tasks)
}

func (a *api) create(w http.ResponseWriter, r *http.Request) error {
	request, err := readBody[struct {
		Name         string     `json:"name"`
		Config       properties `json:"config"`
		InitialState state      `json:"initial_state"`
	}](w, r)
	if err != nil {
		return err
	}
	name, target := strings.TrimSpace(request.Name), state(strings.ToUpper(string(cmp.Or(request.InitialState, running))))
	if target != running && target != paused && target != stopped {
		return refuse(http.StatusBadRequest, "initial_state: must be RUNNING, PAUSED or STOPPED")
	} else if request.Config.named == nil {
		return refuse(http.StatusBadRequest, `config: the request must be {"name": …, "config": {…}}`)
	}
	return a.save(w, r, name, func(current *connector) (*connector, error) {
		if current != nil {
			return nil, refuse(http.StatusConflict, "Connector %s already exists", name)
		}
		return &connector{Config: request.Config.over(nil), Target: target}, nil
	})
}

func (a *api) put(w http.ResponseWriter, r *http.Request) error {
	config, err := readBody[properties](w, r)
	if err != nil {
		return err
	}
	return a.save(w, r, r.PathValue("name"), func(current *connector) (*connector, error) {
		current = cmp.Or(current, &connector{Target: running})
		return &connector{Config: config.over(nil), Target: current.Target, Restarts: current.Restarts}, nil
	})
}

func (a *api) patch(w http.ResponseWriter, r *http.Request) error {
	changes, err := readBody[properties](w, r)
	if err != nil {
		return err
	}
	name := r.PathValue("name")
	return a.save(w, r, name, func(current *connector) (*connector, error) {
		if current == nil {
			return nil, refuse(http.StatusNotFound, notFound, name)
		}
		return &connector{Config: changes.over(current.Config), Target: current.Target, Restarts: current.Restarts}, nil
	})
}

// save checks and stores the connector that propose makes, and replies with it.
func (a *api) save(w http.ResponseWriter, r *http.Request, name string, propose edit) error {
	var saved *connector
	var isNew bool
	err := a.update(r, name, func(current *connector) (_ *connector, err error) {
		if saved, err = propose(current); err != nil {
			return nil, err
		} else if current != nil && current.unreadable != nil {
			return nil, refuseUnreadable(name, current)
		} else if isNew = current == nil; isNew && len(a.store.all()) >= maxConnectors {
			return nil, refuse(http.StatusBadRequest, "A cluster can have at most %d connectors", maxConnectors)
		}
		if inside, given := saved.Config["name"]; given && inside != name {
			return nil, refuse(http.StatusBadRequest, "Connector name configuration (%s) doesn't match connector name in the URL (%s)", inside, name)
		}
		saved.Config["name"] = name
		if problems := a.translator.check(saved.Config, current); problems != nil {
			return nil, refuse(http.StatusBadRequest, "Connector configuration is invalid and contains the following %d error(s):\n%v\n"+
				"You can also find the above list of errors at the endpoint `/connector-plugins/{connectorType}/config/validate`", len(problems), problems)
		}
		if !isNew && maps.Equal(saved.Config, current.Config) {
			return current, nil
		}
		return saved, nil
	})
	if err != nil {
		return err
	} else if !isNew {
		return reply(w, http.StatusOK, a.info(name, saved))
	}
	scheme := "http"
	if r.TLS != nil {
		scheme = "https"
	}
	w.Header().Set("Location", scheme+"://"+r.Host+"/connectors/"+url.PathEscape(name))
	return reply(w, http.StatusCreated, a.info(name, saved))
}

func (a *api) delete(w http.ResponseWriter, r *http.Request) error {
	name := r.PathValue("name")
	err := a.update(r, name, func(current *connector) (*connector, error) {
		if current == nil {
			return nil, refuse(http.StatusNotFound, notFound, name)
		}
		return nil, nil
	})
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}

// properties is a configuration in a request. Unlike a plain one it has the names
// of the properties that were given as null.
type properties struct {
	values plugins.Config
	named  map[string]json.RawMessage
}

func (p *properties) UnmarshalJSON(text []byte) error {
	if err := json.Unmarshal(text, &p.named); err != nil {
		return err
	}
	return json.Unmarshal(text, &p.values)
}

// over returns a copy of a configuration with these properties set, or if null removed.
func (p properties) over(base map[string]string) map[string]string {
	config := map[string]string{}
	maps.Copy(config, base)
	for property := range p.named {
		delete(config, property)
	}
	maps.Copy(config, p.values)
	return config
}
