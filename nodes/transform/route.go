package transform

import (
	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/dsl/exprs"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
)

// Filter keeps the events for which a condition holds.
type Filter struct {
	// When is the condition.
	When dsl.Expression `yaml:"when" required:"true"`
}

// Compile implements the node.
func (f *Filter) Compile(c *spec.Context) spec.Transform {
	when := c.Condition(f.When)
	return spec.Transform{Ports: spec.MainPort(c.Port), NewProcessor: spec.Stateless(func(v *event.View, out engine.Output) error {
		keep, err := when.Test(v)
		if keep {
			out.Emit(0, v)
		} else if err == nil {
			return engine.ErrFiltered
		}
		return err
	})}
}

// Route sends each event out by the first route that matches, as NODE.ROUTE, or
// else by NODE.rest.
type Route struct {
	// Routes maps names to conditions, which are tried in order.
	Routes []dsl.Named[dsl.Expression] `yaml:"routes" required:"true"`
}

const restPort = "rest"

// Compile implements the node.
func (r *Route) Compile(c *spec.Context) spec.Transform {
	var ports []spec.Port
	var conditions []*exprs.Expr
	for _, route := range r.Routes {
		if route.Name == restPort || route.Name == engine.RejectedPort || route.Name == "" {
			c.Doc.Errorf(route.Key, "a route cannot be named `%s`", route.Name).Hint("every route node has the outputs `rest` and `rejected` already")
		}
		ports = append(ports, spec.Port{Name: route.Name, Port: c.Port})
		conditions = append(conditions, c.Condition(route.Value))
	}
	if len(ports) == 0 {
		return spec.Transform{}
	}
	ports = append(ports, spec.Port{Name: restPort, Port: c.Port, Optional: true})
	return spec.Transform{Ports: ports, NewProcessor: spec.Stateless(func(v *event.View, out engine.Output) error {
		port := 0
		for ; port < len(conditions); port++ {
			if matched, err := conditions[port].Test(v); err != nil {
				return err
			} else if matched {
				break
			}
		}
		out.Emit(port, v)
		return nil
	})}
}
