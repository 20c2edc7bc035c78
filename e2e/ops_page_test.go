//go:build e2e

package e2e

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/dataflow/dataflow/e2e/harness"
	"github.com/dataflow/dataflow/nodes/splunk/hectest"
)

var screenshots = flag.String("screenshots", "", "save pictures of the status page in this `folder`")

// statusPage is the page, open in headless Chromium.
type statusPage struct {
	t   *testing.T
	ctx context.Context
}

func openStatusPage(t *testing.T, address string) statusPage {
	path, err := exec.LookPath("chromium")
	harness.Must(t, err)
	options := []chromedp.ExecAllocatorOption{chromedp.ExecPath(path), chromedp.Flag("no-sandbox", os.Geteuid() == 0)}
	for _, name := range []string{"headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking", "disable-component-update", "disable-sync"} {
		options = append(options, chromedp.Flag(name, true))
	}
	ctx, closeBrowser := chromedp.NewExecAllocator(context.Background(), append(options, chromedp.WSURLReadTimeout(time.Minute))...)
	t.Cleanup(closeBrowser)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	harness.Must(t, chromedp.Do(ctx, chromedp.EmulateViewport(1440, 900), chromedp.Navigate("http://"+address+"/")))
	return statusPage{t, ctx}
}

// await waits until a JavaScript expression is true. In it, text(selector) is what
// the first match holds, and all(selector) lists the matches.
func (p statusPage) await(condition string) {
	p.t.Helper()
	harness.Eventually(p.t, condition, func() bool {
		holds, err := chromedp.Run(p.ctx, chromedp.Evaluate[bool](
			`((text, all) => Boolean(`+condition+`))((s) => document.querySelector(s)?.textContent ?? "", (s) => [...document.querySelectorAll(s)])`))
		harness.Must(p.t, err)
		return holds
	})
}

func (p statusPage) photograph(name string) {
	if *screenshots == "" {
		return
	}
	time.Sleep(5 * time.Second) // for the charts to fill
	for _, scheme := range []string{"light", "dark"} {
		_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
		})
		harness.Must(p.t, err)
		picture, err := chromedp.Run(p.ctx, chromedp.CaptureScreenshot())
		harness.Must(p.t, err)
		harness.Must(p.t, os.WriteFile(filepath.Join(*screenshots, name+"-"+scheme+".png"), picture, 0o644))
	}
}

func shopPipeline(hec, note string) string {
	return fmt.Sprintf(`
name: shop
sources:
  logs: {type: generate, count: 0, per_second: 2000, secrets: [user.email]}
transforms:
  clean:
    type: map
    inputs: [logs]
    steps:
      - {reject: %q, when: duration_ms > 1300}
      - set: {note: %[1]q}
  by_status:
    type: route
    inputs: [clean]
    routes: {errors: http.status >= 500}
sinks:
  splunk: {type: splunk_hec, inputs: [by_status.errors], urls: [%q], token: %s, queue: {max_bytes: 128KiB}}
  archive: {type: discard, inputs: [by_status.rest]}
`, note, hec, hectest.Token)
}

// widePipeline has 50 nodes.
func widePipeline(hec string) string {
	var sources, transforms, sinks strings.Builder
	for i, team := range []string{"checkout", "billing", "search", "catalog", "accounts", "shipping", "payments", "fraud", "mobile"} {
		fmt.Fprintf(&sources, "  %s: {type: generate, count: 0, per_second: %d}\n", team, 40*(i+1))
		fmt.Fprintf(&transforms, "  %s_wanted: {type: filter, inputs: [%[1]s], when: level != 'DEBUG'}\n", team)
		fmt.Fprintf(&transforms, "  %s_clean: {type: map, inputs: [%[1]s_wanted], steps: [{remove: [user.email]}]}\n", team)
		fmt.Fprintf(&transforms, "  %s_split: {type: route, inputs: [%[1]s_clean], routes: {errors: http.status >= 500}}\n", team)
		fmt.Fprintf(&sinks, "  %s_archive: {type: discard, inputs: [%[1]s_split.rest]}\n", team)
	}
	for i, teams := range []string{"checkout billing search", "catalog accounts shipping", "payments fraud mobile"} {
		fmt.Fprintf(&transforms, "  errors_%d: {type: sample, rate: 2, inputs: [%s_split.errors]}\n", i+1, strings.ReplaceAll(teams, " ", "_split.errors, "))
	}
	fmt.Fprintf(&sinks, "  splunk: {type: splunk_hec, inputs: [errors_1, errors_2, errors_3], urls: [%q], token: %s}\n", hec, hectest.Token)
	fmt.Fprintf(&sinks, "  audit: {type: discard, inputs: [payments, fraud_wanted]}\n")
	return "name: teams\nsources:\n" + sources.String() + "transforms:\n" + transforms.String() + "sinks:\n" + sinks.String()
}

func TestOpsStatusPage(t *testing.T) {
	const tooSlow, markup = "the request took too long to be real", `<img id=injected src=x onerror="document.title='ran'">`
	hec := hectest.Start(t, hectest.Options{OnEvent: func(hectest.Event) {}})
	o := operate(t, shopPipeline(hec.URL, tooSlow))
	page := openStatusPage(t, o.Address)
	page.await(`text("#verdict") === "Flowing" && all(".node.flowing").length >= 5 && all(".wire.flowing").length >= 4`)
	page.await(`text("#rejections .reason").includes("too long") && text("#rejections .payload").includes('"email":"***"')`)
	page.photograph("flowing")

	// A click opens a tap, which masks secrets and takes a condition.
	harness.Must(t, chromedp.Do(page.ctx, chromedp.Click(`.node[data-node="shop/clean"]`)))
	page.await(`all("#events li").length === 50 && text("#events").includes('"email":"***"') && !text("#events").includes("user1")`)
	harness.Must(t, chromedp.Do(page.ctx, chromedp.SendKeys("#when", `level == "WARN"`), chromedp.Click("#tap button")))
	page.await(`all("#events li").length === 50 && all("#events summary").every((e) => e.textContent.includes('"WARN"'))`)
	page.photograph("tap")

	// Event text stays text, in the tap and in rejections.
	o.reload(shopPipeline(hec.URL, markup))
	page.await(`text("#rejections .reason").includes("<img id=injected")`)
	harness.Must(t, chromedp.Do(page.ctx, chromedp.Click("#tap button")))
	page.await(`text("#events").includes("<img id=injected") && all("#injected").length === 0`)
	harness.Must(t, chromedp.Do(page.ctx, chromedp.Click("#close")))
	o.reload(shopPipeline(hec.URL, tooSlow))
	page.await(`!text("#rejections").includes("<img")`)

	hec.Configure(func(options *hectest.Options) { options.Tokens = []string{"another"} })
	page.await(`text("#verdict") === "Blocked" && text(".alert.bad h3") === "shop/splunk is holding the flow"`)
	page.await(`/token/i.test(text(".alert.bad pre")) && text(".node.holding .note").startsWith("queue 100%")`)
	page.await(`!document.body.textContent.includes("` + hectest.Token + `")`)
	page.photograph("blocked")

	hec.Configure(func(options *hectest.Options) { options.Tokens = []string{hectest.Token} })
	o.reload(shopPipeline(hec.URL, tooSlow))
	o.reload(widePipeline(hec.URL))
	o.reload(strings.Replace(widePipeline(hec.URL), "[payments,", "[paymnts,", 1))
	page.await(`all(".node").length === 50 && text("#alerts").includes("did you mean")`)
	page.await(`all(".node").map((n) => n.getBoundingClientRect()).every((a, i, boxes) =>
		boxes.slice(0, i).every((b) => a.right <= b.left || b.right <= a.left || a.bottom <= b.top || b.bottom <= a.top))`)
	page.photograph("wide")

	page.await(`performance.getEntriesByType("resource").every((r) => r.name.startsWith(location.origin))`)
	o.Kill()
	page.await(`text("#verdict") === "No answer"`)
}
