package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/mpjgo/mpj/cmd/internal/statusserver"
	"github.com/mpjgo/mpj/internal/observe/status"
	"github.com/mpjgo/mpj/internal/testenv"
	"github.com/mpjgo/mpj/internal/testenv/netns"
)

const errorMarkup = `<img src=x onerror="alert(1)"><script>alert(2)</script>`

// A watchedJob runs "app watched" under -status, on a host of its own.
type watchedJob struct {
	*job
	host                 *netns.Host
	base, token, trigger string
}

func watch(t *testing.T, flags string) *watchedJob {
	t.Helper()
	w := &watchedJob{host: netns.New(t, 1).Head, trigger: t.TempDir() + "/fail"}
	w.job = start(t, w.host.Command(mpjrun, append(strings.Fields("-status 0 "+flags), app, "watched", w.trigger, errorMarkup)...))
	w.until("the URL", func() bool {
		m := regexp.MustCompile(`status at (http://127\.0\.0\.1:\d+/)\?token=(\w{26,})\n`).FindStringSubmatch(w.stderr.String())
		if m != nil {
			w.base, w.token = m[1], m[2]
		}
		return m != nil
	})
	return w
}

func (w *watchedJob) request(path, authorization string) (code int, body string) {
	w.Helper()
	dial := func(_ context.Context, network, address string) (conn net.Conn, err error) {
		err = w.host.Do(func() (err error) {
			conn, err = net.Dial(network, address)
			return err
		})
		return conn, err
	}
	request, err := http.NewRequestWithContext(w.Context(), http.MethodGet, w.base+path, nil)
	must(err)
	request.Header.Set("Authorization", authorization)
	response, err := (&http.Transport{DialContext: dial, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		w.Fatalf("%v: %v", err, w)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(err)
	return response.StatusCode, string(text)
}

func (w *watchedJob) get(path string) string {
	w.Helper()
	_, body := w.request(path, "Bearer "+w.token)
	return body
}

// reaches waits until the ranks' states, joined by commas, match a pattern.
func (w *watchedJob) reaches(restarts int, pattern string) (j status.Job) {
	w.Helper()
	w.until(pattern, func() bool {
		j = status.Job{}
		must(json.Unmarshal([]byte(w.get("status.json")), &j))
		var states []string
		for _, r := range j.Ranks {
			states = append(states, string(r.State))
		}
		return j.Restarts == restarts && regexp.MustCompile("^"+pattern+"$").MatchString(strings.Join(states, ","))
	})
	return j
}

func (w *watchedJob) shows(text string, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			w.Errorf("want %q in:\n%.9000s", part, text)
		}
	}
}

func TestStatusFollowsARestart(t *testing.T) {
	t.Parallel()
	w := watch(t, "-np 3 -instances 2 -restarts 1")
	for _, path := range []string{"", "status.json", "metrics", "live.js", "nothing", "?token=", "?token=" + w.token[1:]} {
		if code, body := w.request(path, ""); code != http.StatusForbidden || strings.Contains(body, w.token) {
			t.Errorf("%q without the token gave %d: %.200s", path, code, body)
		}
	}
	var j status.Job
	w.until("the message", func() bool {
		j = w.reaches(0, "outside MPI,in MPI,in MPI")
		return j.Ranks[1].Received.Bytes == 1000 && j.Ranks[2].Waited > 0 && j.Ranks[1].Doing == "Recv from 0, tag 0"
	})
	wantReport(t, j.Ranks[1].Place, "grow_app_test.go", "@watchedRecv")
	if want := (status.Flow{To: 1, Tally: status.Tally{Messages: 1, Bytes: 1000}}); len(j.Traffic) != 1 || j.Traffic[0] != want || j.Processes[1].Memory < 1<<20 {
		t.Errorf("want the flow %v, and some memory: %+v", want, j)
	}
	w.shows(w.get("metrics"), "\nmpj_rank_sent_bytes_total{rank=\"0\"} 1000\n", "\nmpj_traffic_messages_total{from=\"0\",to=\"1\"} 1\n", `mpj_ranks{state="in MPI",call="Recv"`)

	write(t, w.trigger, "")
	j = w.reaches(1, "outside MPI,in MPI,in MPI")
	w.shows(fmt.Sprint(j.Events), errorMarkup, "restart 1 of 1")
	w.shows(w.get("metrics"), "\nmpj_restarts_total 1\n")
	write(t, w.trigger, "")
	w.ends(1, "(?s).*")
}

func TestStatusShowsDeathsAndNewcomers(t *testing.T) {
	t.Parallel()
	w := watch(t, "-np 3 -instances all -survive -respawn 1")
	w.reaches(0, "outside MPI,in MPI,in MPI")
	write(t, w.trigger, "")
	j := w.reaches(0, "dead,outside MPI,outside MPI,outside MPI")
	if !j.Ranks[3].Newcomer || j.Ranks[2].Newcomer || j.Processes[3].Host != "head" {
		t.Errorf("want rank 3 as the newcomer, with its host: %+v", j)
	}
	w.shows(w.get("metrics"), "\nmpj_deaths_total 1\n", "\nmpj_newcomers_total 1\n")
	w.shows(w.get(""), "died: rank 0", "&lt;script&gt;alert(2)", "<small>newcomer</small> 3")
	w.signal(w.cmd.Process.Pid, syscall.SIGINT)
	w.wait()
}

func TestStatusInABrowser(t *testing.T) {
	testenv.Long(t)
	w := watch(t, "-np 10000 -restarts 1")
	write(t, w.trigger, "")
	w.reaches(1, ".* MPI")
	dom := browse(t, w.host.Command, "--virtual-time-budget=2500", w.base+"?sheet=39&token="+w.token)
	w.shows(dom, "10,000 ranks", `<tr id="rank9999"`, "&lt;script&gt;alert(2)&lt;/script&gt;", `<p id="gone" hidden="">`)
	if strings.Count(dom, "<script") != 1 || strings.Contains(dom, `<img src="x"`) || len(dom) > 200<<10 {
		t.Errorf("want only our own markup in a small page, and got %d bytes:\n%.9000s", len(dom), dom)
	}
	w.signal(w.cmd.Process.Pid, syscall.SIGINT)
	w.wait()
}

// The browser's clock races, and the server has a new job for each request.
func TestStatusPageUpdatesItself(t *testing.T) {
	testenv.Long(t)
	host, looks := netns.New(t, 1).Head, 0
	var url string
	must(host.Do(func() (err error) {
		url, _, err = statusserver.Start("127.0.0.1:0", func() *status.Job {
			looks++
			return &status.Job{BinWidth: 1, Events: []status.Event{{Text: fmt.Sprint("look ", min(looks, 3), errorMarkup)}}}
		})
		return err
	}))
	if dom := browse(t, host.Command, "--virtual-time-budget=5000", url); !strings.Contains(dom, "look 3&lt;img") {
		t.Errorf("want the third look, as text:\n%s", dom)
	}
}

func TestStatusRefuses(t *testing.T) {
	t.Parallel()
	w := watch(t, "-np 2")
	for flags, want := range map[string]string{
		"-status 65536":            "give a port up to 65535",
		"-status localhost":        "give a port up to 65535",
		"-status 0 -dev nativedev": "-status cannot ask them",
		"-status " + strings.Trim(w.base[strings.LastIndex(w.base, ":"):], "/"): "127.0.0.1.*in use: give another address",
	} {
		start(t, w.host.Command(mpjrun, append(strings.Fields(flags), app, "ring")...)).ends(2, "(?s).*"+want+".*")
	}
	w.signal(w.cmd.Process.Pid, syscall.SIGINT)
	w.wait()
}
