package admin

import (
	"embed"
	"net/http"
)

//go:embed static
var static embed.FS

// page serves the status page. Its policy allows no inline script and no outside
// request, so event text could do nothing even if it were taken for markup.
func page() http.Handler {
	files := http.FileServerFS(static)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy",
			"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'")
		if r.URL.Path == "/" {
			http.ServeFileFS(w, r, static, "static/index.html")
		} else {
			files.ServeHTTP(w, r)
		}
	})
}
