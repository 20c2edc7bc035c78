package jmx

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/engine/event"
	"github.com/dataflow/dataflow/nodes/format"
	"github.com/dataflow/dataflow/nodes/jmx/javaser"
	"github.com/dataflow/dataflow/nodes/jmx/mbean"
	"github.com/dataflow/dataflow/nodes/jmx/render"
	"github.com/dataflow/dataflow/nodes/jmx/rmi"
)

const (
	batchBytes   = 64 << 10
	maxBeanBytes = format.DefaultMaxEventBytes

	beanIsGone = "javax.management.InstanceNotFoundException"
)

// poll is one pass over the beans.
type poll struct {
	*poller
	out  engine.Outlet
	time time.Time
	// done holds the beans that the poll has finished with, by canonical name.
	done map[string]bool

	batch engine.Batch
	// bodies holds the batch's bodies, and from start on, that of the bean in hand.
	bodies []byte
	start  int
}

// run reads the beans that are not done yet.
func (p *poll) run(ctx context.Context) error {
	beans, err := p.list(ctx)
	if err != nil {
		return err
	}
	isDone := func(b *bean) bool { return p.done[b.name] }
	for _, step := range []func(context.Context, []*bean) error{p.describe, p.readWhole, p.readApart} {
		beans = slices.DeleteFunc(beans, isDone)
		if err := step(ctx, beans); err != nil {
			return err
		}
	}
	return nil
}

// list finds the beans that match, and forgets those that have gone.
func (p *poll) list(ctx context.Context) (beans []*bean, err error) {
	found := make(map[string]*bean, len(p.beans))
	for _, pattern := range p.patterns {
		names, err := p.session.Names(ctx, pattern)
		if err != nil {
			return nil, err
		}
		if len(names) == 0 {
			p.warnOnce("a pattern matches no bean", pattern, errors.New("check `beans`, unless the bean comes later"))
		}
		for _, name := range names {
			if found[name] != nil {
				continue
			}
			if b := p.bean(name); b != nil {
				found[name], beans = b, append(beans, b)
			}
		}
	}
	p.beans = found
	slices.SortFunc(beans, func(a, b *bean) int { return strings.Compare(a.name, b.name) })
	return beans, nil
}

func (p *poll) bean(registered string) *bean {
	if known := p.beans[registered]; known != nil {
		return known
	}
	name, err := mbean.ParseName(registered)
	if err != nil {
		p.skip(registered, err)
		return nil
	}
	return newBean(name, p.server.URL)
}

// skip leaves a bean out of the poll.
func (p *poll) skip(name string, err error) {
	p.done[name] = true
	if !rmi.Threw(err, beanIsGone) {
		p.failedBeans.Inc()
		p.warnOnce("cannot read a bean", name, err)
	}
}

// describe learns the attributes of the beans whose attributes may have changed.
func (p *poll) describe(ctx context.Context, beans []*bean) error {
	beans = slices.DeleteFunc(slices.Clone(beans), func(b *bean) bool { return p.time.Before(b.trustedUntil) })
	return p.session.Describe(ctx, len(beans), func(i int) string { return beans[i].name }, func(i int, info mbean.Info, err error) error {
		if err != nil {
			p.skip(beans[i].name, err)
		} else {
			beans[i].describe(info, p.time)
		}
		return nil
	})
}

// readWhole reads each bean with one call. One bad value fails that call, and
// some beans do not implement it; both are left for readApart.
func (p *poll) readWhole(ctx context.Context, beans []*bean) error {
	request := func(i int) (string, []string) { return beans[i].name, beans[i].attributes }
	return p.session.ReadBeans(ctx, len(beans), request, func(i int, read []mbean.Attribute, err error) error {
		b := beans[i]
		if rmi.Threw(err, beanIsGone) {
			p.skip(b.name, err)
		}
		if whole := err == nil && (len(read) > 0 || len(b.attributes) == 0); !whole {
			return nil
		}
		byName := func(a mbean.Attribute, name string) int { return strings.Compare(a.Name, name) }
		slices.SortFunc(read, func(a, b mbean.Attribute) int { return byName(a, b.Name) })
		p.begin(b)
		for _, name := range b.attributes {
			if j, ok := slices.BinarySearchFunc(read, name, byName); ok {
				p.add(b, name, read[j].Value)
			} else {
				p.failedAttributes.Inc()
			}
		}
		return p.emit(ctx, b)
	})
}

// readApart reads with one call for each attribute, so that a bad one costs only itself.
func (p *poll) readApart(ctx context.Context, beans []*bean) error {
	for _, b := range beans {
		p.begin(b)
		names := b.attributes
		err := p.session.ReadEach(ctx, b.name, names, func(i int, value *javaser.Value, err error) error {
			switch _, broken := errors.AsType[*rmi.BrokenReply](err); {
			case err == nil:
				p.add(b, names[i], value)
			case broken:
				p.setAside(b, names[i], err)
			case rmi.Threw(err, beanIsGone):
				p.skip(b.name, err)
			default:
				p.failedAttributes.Inc()
			}
			return nil
		})
		if err == nil && !p.done[b.name] {
			err = p.emit(ctx, b)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *poll) setAside(b *bean, attribute string, err error) {
	b.setAside(attribute, p.time)
	p.failedAttributes.Inc()
	p.warnOnce("leaving out an attribute that cannot be read", b.name+" "+attribute, err)
}

// begin starts a bean's body, in place of any that was not finished.
func (p *poll) begin(b *bean) {
	p.bodies = append(p.bodies[:p.start], '{')
	p.failedAttributes.Add(len(b.asideUntil))
}

func (p *poll) add(b *bean, attribute string, value *javaser.Value) {
	longer, err := p.render(event.AppendKey(event.AppendComma(p.bodies), attribute), value, p.start+maxBeanBytes-len("}"))
	if errors.Is(err, render.ErrTooLarge) {
		err = fmt.Errorf("%w: a bean's event is limited to %s", err, dsl.Size(maxBeanBytes))
	}
	if err != nil {
		p.setAside(b, attribute, err)
		return
	}
	p.bodies = longer
}

func (p *poll) emit(ctx context.Context, b *bean) error {
	p.bodies = append(p.bodies, '}')
	p.batch.Events = append(p.batch.Events, event.Event{Body: p.bodies[p.start:], Extra: b.meta, Time: p.time.UnixNano(), HasTime: true})
	p.done[b.name], p.start = true, len(p.bodies)
	if p.start < batchBytes {
		return nil
	}
	return p.flush(ctx, true)
}

func (p *poll) flush(ctx context.Context, more bool) error {
	if len(p.batch.Events) == 0 {
		p.out.Flush()
		return nil
	}
	p.batch.More = more
	err := p.out.Send(ctx, &p.batch)
	p.batch.Events, p.bodies, p.start = p.batch.Events[:0], p.bodies[:0], 0
	return err
}
