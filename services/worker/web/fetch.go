// Package web fetches pages from the public internet, and asks a search service.
package web

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/html/charset"

	"github.com/brood-agents/brood/internal/config"
)

const (
	maxURLBytes    = 8192
	maxHeaderBytes = 256 << 10
	userAgent      = "Mozilla/5.0 (compatible; brood)"
)

// A Page is a response as text. HTML has become Markdown.
type Page struct {
	URL         string // after redirects
	Status      int
	Title, Text string
	Cut         bool // at maxResponseBytes
}

// Fetch gets one page. It uses no proxy, which would hide the address from the guard.
func Fetch(ctx context.Context, cfg config.Fetch, address string) (*Page, error) {
	target, err := url.Parse(strings.TrimSpace(address))
	isHTTP := err == nil && target.Hostname() != "" && (target.Scheme == "http" || target.Scheme == "https")
	if !isHTTP || len(address) > maxURLBytes {
		return nil, fmt.Errorf("url must be an http or https URL of at most %d bytes", maxURLBytes)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("User-Agent", cmp.Or(cfg.UserAgent, userAgent))
	req.Header.Set("Accept", "text/markdown, text/html;q=0.9, */*;q=0.5")
	resp, err := guardedClient(cfg).Do(req)
	if failed, ok := errors.AsType[*url.Error](err); ok && errors.Is(err, ErrPrivate) {
		return nil, fmt.Errorf("%.200q is refused: %w", failed.URL, ErrPrivate) // without what the name resolves to
	}
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, int64(cfg.MaxResponseBytes)+1))
	if err != nil {
		return nil, fmt.Errorf("reading the page: %w", err)
	}
	page := &Page{URL: resp.Request.URL.Redacted(), Status: resp.StatusCode, Cut: len(body) > cfg.MaxResponseBytes}
	if len(body) == 0 {
		return page, nil
	}
	contentType := cmp.Or(resp.Header.Get("Content-Type"), http.DetectContentType(body))
	return page, page.read(body[:min(len(body), cfg.MaxResponseBytes)], contentType)
}

// guardedClient keeps no connection, so each is checked under the config in force.
func guardedClient(cfg config.Fetch) *http.Client {
	return &http.Client{
		Timeout: cfg.Timeout,
		Transport: &http.Transport{
			DialContext:            guardedDial(cfg.PrivateHosts),
			DisableKeepAlives:      true,
			ForceAttemptHTTP2:      true,
			MaxResponseHeaderBytes: maxHeaderBytes,
			TLSHandshakeTimeout:    cfg.Timeout,
		},
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			if len(via) > cfg.MaxRedirects {
				return fmt.Errorf("there are more than %d redirects (maxRedirects)", cfg.MaxRedirects)
			}
			next.Header.Del("Referer")
			return nil
		},
	}
}

func (p *Page) read(body []byte, contentType string) error {
	kind, params, _ := mime.ParseMediaType(contentType) // a broken one is no known kind
	isHTML := kind == "text/html" || kind == "application/xhtml+xml"
	if !isText(kind) {
		return fmt.Errorf("the page is %.100q, which is not text", contentType)
	}
	if !isHTML && params["charset"] == "" { // only HTML can name its charset within
		contentType = kind + "; charset=utf-8"
	}
	decoded, err := charset.NewReader(bytes.NewReader(body), contentType)
	if err != nil {
		return err
	}
	if isHTML {
		p.Title, p.Text, err = markdown(decoded, p.URL)
		return err
	}
	text, err := io.ReadAll(decoded)
	p.Text = string(text)
	return err
}

func isText(kind string) bool {
	for _, ending := range []string{"json", "xml", "yaml", "toml", "javascript"} {
		if strings.HasSuffix(kind, ending) {
			return true
		}
	}
	return strings.HasPrefix(kind, "text/")
}
