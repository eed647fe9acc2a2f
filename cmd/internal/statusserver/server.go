// Package statusserver serves the state of a running job over HTTP, for mpjrun -status.
package statusserver

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/subtle"
	_ "embed" // for the script
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/mpjgo/mpj/internal/observe/profile"
	"github.com/mpjgo/mpj/internal/observe/status"
)

//go:embed live.js
var script []byte

// Start is a launch.StatusServer. The URL holds a new token, which every request needs.
func Start(address string, look func() *status.Job) (url string, loopback bool, err error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return "", false, err
	}
	h := &handler{token: rand.Text(), look: look}
	server := &http.Server{Handler: h, ReadTimeout: 10 * time.Second, WriteTimeout: 2 * time.Minute, IdleTimeout: time.Minute, MaxHeaderBytes: 64 << 10}
	go server.Serve(listener) //nolint:errcheck // it ends with the process
	bound := listener.Addr().(*net.TCPAddr)
	host := bound.IP.String()
	if name, err := os.Hostname(); err == nil && bound.IP.IsUnspecified() {
		host = name
	}
	return fmt.Sprintf("http://%s/?token=%s", net.JoinHostPort(host, strconv.Itoa(bound.Port)), h.token), bound.IP.IsLoopback(), nil
}

// A handler writes each form of a Job once, however often that is requested.
type handler struct {
	token string
	look  func() *status.Job

	mu            sync.Mutex // guards the rest
	job           *status.Job
	json, metrics []byte
	page          *profile.StatusPage
	sheets        map[int][]byte
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Referrer-Policy", "no-referrer")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	token := cmp.Or(r.URL.Query().Get("token"), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	if subtle.ConstantTimeCompare([]byte(token), []byte(h.token)) != 1 {
		http.Error(w, "the token is missing, or is another job's: use the URL that mpjrun printed", http.StatusForbidden)
		return
	}
	var body []byte
	var contentType string
	var err error
	switch r.URL.Path {
	case "/":
		sheet, _ := strconv.Atoi(r.URL.Query().Get("sheet")) // anything else means the first
		contentType = "text/html"
		body, err = h.current(func() ([]byte, error) { return h.sheetLocked(sheet) })
	case "/status.json":
		contentType = "application/json"
		body, err = h.current(h.jsonLocked)
	case "/metrics":
		contentType = "text/plain; version=0.0.4"
		body, err = h.current(h.metricsLocked)
	case "/live.js":
		contentType, body = "text/javascript", script
	default:
		http.Error(w, "there are only /, /status.json and /metrics", http.StatusNotFound)
		return
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", contentType+"; charset=utf-8")
	_, _ = w.Write(body) // the client may have left
}

// current looks at the job, and returns one of its forms.
func (h *handler) current(form func() ([]byte, error)) ([]byte, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if job := h.look(); job != h.job {
		h.job, h.json, h.metrics, h.page = job, nil, nil, nil
	}
	return form()
}

func (h *handler) jsonLocked() (_ []byte, err error) {
	if h.json == nil {
		h.json, err = json.Marshal(h.job)
	}
	return h.json, err
}

func (h *handler) metricsLocked() ([]byte, error) {
	if h.metrics == nil {
		h.metrics = h.job.Metrics()
	}
	return h.metrics, nil
}

func (h *handler) sheetLocked(sheet int) ([]byte, error) {
	if h.page == nil {
		h.page, h.sheets = profile.NewStatusPage(h.job), map[int][]byte{}
	}
	if sheet = max(0, min(sheet, len(h.page.Sheets)-1)); h.sheets[sheet] == nil {
		var b bytes.Buffer
		if err := h.page.Write(&b, sheet, h.token); err != nil {
			return nil, err
		}
		h.sheets[sheet] = b.Bytes()
	}
	return h.sheets[sheet], nil
}
