package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// browser is a tab of a real Chromium. A script's error fails the test.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func openBrowser(t *testing.T, url string) *browser {
	program, err := testserver.Tool("chromium")
	must(t, err)
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.WindowSize(1280, 860),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true), chromedp.WSURLReadTimeout(patience))
	ctx, quit := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	b := &browser{t, ctx}
	t.Cleanup(func() {
		defer quit()
		defer closeTab()
		if thrown := evaluate[string](b, "thrown.join()"); thrown != "" {
			t.Errorf("the page threw %s", thrown)
		}
	})
	_, err = chromedp.Run(ctx, chromedp.Navigate(url))
	must(t, err)
	evaluate[bool](b, `window.thrown = []; onerror = e => thrown.push(e); onunhandledrejection = e => thrown.push(e.reason); true`)
	return b
}

func evaluate[T string | bool](b *browser, script string) T {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script))
	must(b.t, err)
	return result
}

// until waits for a script's expression to be true. Each %s in it is one of the texts, as a string.
func (b *browser) until(script string, texts ...string) *browser {
	b.t.Helper()
	for _, text := range texts {
		quoted, _ := json.Marshal(text)
		script = strings.Replace(script, "%s", string(quoted), 1)
	}
	var met bool
	defer func() {
		if !met {
			b.t.Logf("the page says:\n%s", evaluate[string](b, "document.body.innerText"))
		}
	}()
	eventually(b.t, script, func() bool {
		met = evaluate[bool](b, "Boolean("+script+")")
		return met
	})
	return b
}

func (b *browser) shows(texts ...string) *browser {
	b.t.Helper()
	for _, text := range texts {
		b.until("document.body.innerText.includes(%s)", text)
	}
	return b
}

// click presses the button or link with that text, in the dialog if one is open.
func (b *browser) click(text string) *browser {
	b.t.Helper()
	return b.until(`[...(document.querySelector("dialog") ?? document).querySelectorAll("a, button")]
		.filter(e => e.textContent === %s && e.checkVisibility() && !e.disabled).slice(0, 1).map(e => e.click()).length`, text)
}

func (b *browser) enter(name, value string) *browser {
	b.t.Helper()
	return b.until(`[...document.getElementsByName(%s)].map(e => e.value = %s).length`, name, value)
}

// shoot saves a screenshot in the folder TAILRACE_SCREENSHOTS, if that is set.
func (b *browser) shoot(name string) *browser {
	b.t.Helper()
	if dir := os.Getenv("TAILRACE_SCREENSHOTS"); dir != "" {
		image, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		must(b.t, err)
		must(b.t, os.WriteFile(filepath.Join(dir, name+".png"), image, 0o600))
	}
	return b
}

func TestTheConsoleRunsAFeedFromCreationToDeletion(t *testing.T) {
	const markup = `<img src=x onerror="throw 'ran'"><b>`
	db := pgDatabase(t, "create table orders (id bigint primary key, status text, note text, card text)", "create table keyless (id int)",
		"alter table orders replica identity full", "insert into orders values (1, 'open', null, '4111'), (9007199254740993, 'open', '', '4111')")
	target, name := newDatabase(t, db.server), uniqueName("shop")
	s := serve(t, nil, t.TempDir())
	b := openBrowser(t, s.url).shows("There are no feeds yet").click("New feed")

	b.enter("name", name).enter("from", strings.Replace(db.url(), "@", ":hunter2@", 1)).enter("to", target.url())
	b.enter("with", "column.mask.with.4.chars=public.orders.card").click("Check and create")
	b.shows("public.keyless", "REPLICA IDENTITY FULL").shoot("create")
	b.enter("tables", "public.orders").click("Check and create").shows("running", "public.orders", "done")
	b.until(`document.querySelectorAll(".chart .trace").length === 2`).shoot("overview")

	b.click("Live tail").shows("Watching")
	db.exec(fmt.Sprintf("update orders set status = 'paid', note = $$%s$$ where id = 1", markup))
	b.shows(markup, "NULL", "****").shoot("tail")
	b.until(`[...document.querySelectorAll(".changed td")].slice(0, 3).map(e => e.textContent).join() === "status,open,paid"`)
	b.until(`!document.querySelector("main img, main b") && !document.body.innerText.includes("4111")`)

	db.exec("alter table orders add gift boolean", "insert into orders values (3)")
	b.click("Schemas").shows("gift", "added").shoot("schemas")
	b.click("Configuration").shows("xxxxx").until(`!document.body.innerText.includes("hunter2")`)

	eventually(t, "the rows", func() bool { return target.value("select count(*) from orders") == "3" })
	target.exec("delete from orders where id = 9007199254740993")
	b.click("Verify and recopy").click("Verify").shows("missing id=9007199254740993").shoot("verify")
	b.click("Verify and repair").click("Repair").shows("After the repair", "equal")
	b.enter("table", "nowhere").enter("where", "true").click("Recopy").shows("nowhere", "error")
	b.enter("table", "orders").click("Recopy").shows("Asked the feed to copy public.orders")

	b.click("Pause").shows("paused")
	target.exec("alter table orders add check (status <> 'void')")
	db.exec("update orders set status = 'void' where id = 1")
	b.click("Resume").shows("failed", "orders_status_check", "dead-letter").click("Log").shows("streaming").shoot("failed")
	b.click("Tailrace").shows("Feeds", "failed").shoot("feeds").click(name).click("Delete")
	b.until(`document.querySelector("dialog input").checked = true`).click("Delete").shows("There are no feeds yet")
	if left := pgObjects(db); left != "" {
		t.Errorf("the server still has %s", left)
	}
}
