package connect

import (
	"net/http"
	"strconv"
	"strings"
)

func (a *api) status(w http.ResponseWriter, r *http.Request) error {
	name, c, err := a.find(r, "No status found for connector %s")
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, a.census(a.version).status(name, c))
}

// taskOf returns the task that the path names, if the connector has it.
func taskOf(r *http.Request, c *connector) (id int, ok bool) {
	id, err := strconv.Atoi(r.PathValue("task"))
	return id, err == nil && c != nil && id >= 0 && id < c.liveTasks()
}

func (a *api) taskStatus(w http.ResponseWriter, r *http.Request) error {
	all, err := a.connectors(r)
	if err != nil {
		return err
	}
	name := r.PathValue("name")
	id, ok := taskOf(r, all[name])
	if !ok {
		return refuse(http.StatusNotFound, "No status found for task %s-%s", name, r.PathValue("task"))
	}
	return reply(w, http.StatusOK, a.census(a.version).status(name, all[name]).Tasks[id])
}

// retarget serves pause, resume and stop.
func (a *api) retarget(target state, code int) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		err := a.updateKnown(r, "Unknown connector %s", func(c *connector) (*connector, error) {
			if c.Target == target {
				return c, nil
			}
			return &connector{Config: c.Config, Target: target, Restarts: c.Restarts}, nil
		})
		if err == nil {
			w.WriteHeader(code)
		}
		return err
	}
}

func restarted(c *connector) *connector {
	return &connector{Config: c.Config, Target: c.Target, Restarts: c.Restarts + 1}
}

func (a *api) restart(w http.ResponseWriter, r *http.Request) error {
	isSet := func(option string) bool { return strings.EqualFold(r.URL.Query().Get(option), "true") }
	includeTasks, onlyFailed := isSet("includeTasks"), isSet("onlyFailed")
	var status connectorStatus
	err := a.updateKnown(r, "Unknown connector: %s", func(c *connector) (*connector, error) {
		status = a.census(a.version).status(r.PathValue("name"), c)
		parts, next := []*stateInfo{&status.Connector}, c
		for i := 0; includeTasks && i < len(status.Tasks); i++ {
			parts = append(parts, &status.Tasks[i].stateInfo)
		}
		for _, part := range parts {
			if !onlyFailed || part.State == failed {
				part.State, part.Trace, next = restarting, "", restarted(c)
			}
		}
		return next, nil
	})
	if err != nil {
		return err
	} else if includeTasks || onlyFailed {
		return reply(w, http.StatusAccepted, status)
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func (a *api) restartTask(w http.ResponseWriter, r *http.Request) error {
	err := a.updateKnown(r, "Unknown connector: %s", func(c *connector) (*connector, error) {
		if _, ok := taskOf(r, c); !ok {
			return nil, refuse(http.StatusNotFound, "Unknown task: %s-%s", r.PathValue("name"), r.PathValue("task"))
		}
		return restarted(c), nil
	})
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}
