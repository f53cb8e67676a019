package allocator

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"fmt"
	"html/template"
	"net/http"
	"path"
	"strings"
	"time"
)

//go:embed page.html
var pageSource string

// StatusPage returns a handler that shows [Master.Status]: as a page at any path that ends in a slash, and as JSON at
// status.json beside it. Set it as [Options.Web], or mount it under a prefix of your own mux.
//
// It is read-only, loads nothing from elsewhere, and shows no command, environment, diagnostics or output of a worker.
func StatusPage(m *Master) http.Handler {
	// A snapshot of thousands of containers has a cost, so readers take turns.
	turn := make(chan struct{}, 1)
	var page *template.Template
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asJSON := path.Base(r.URL.Path) == "status.json"
		if !asJSON && r.URL.Path != "" && !strings.HasSuffix(r.URL.Path, "/") {
			http.NotFound(w, r)
			return
		}
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			w.Header().Set("Allow", "GET, HEAD")
			http.Error(w, "the status is read-only", http.StatusMethodNotAllowed)
			return
		}
		select {
		case turn <- struct{}{}:
		case <-r.Context().Done():
			return
		}
		var body bytes.Buffer
		var err error
		contentType := "application/json"
		if asJSON {
			err = json.NewEncoder(&body).Encode(m.Status())
		} else {
			if page == nil {
				page = parsePage()
			}
			contentType, err = "text/html; charset=utf-8", page.Execute(&body, newPageView(m.Status()))
		}
		<-turn
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", contentType)
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; img-src data:")
		_, _ = body.WriteTo(w)
	})
}

func parsePage() *template.Template {
	return template.Must(template.New("page").Funcs(template.FuncMap{
		"percent": func(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) },
		"clock":   func(t time.Time) string { return t.Format("15:04:05") },
		"colour":  func(pool int) int { return pool % poolColours },
	}).Parse(pageSource))
}
