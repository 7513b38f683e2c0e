// Package control is the HTTP API that a cluster's owner serves on a private Unix socket, so that other processes
// can act on the cluster's processes.
package control

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/proc/scratch"
)

const (
	killPath    = "/controller/kill"
	startPath   = "/controller/start"
	metricsPath = "/controller/metrics"
)

// Server serves the API for one cluster.
type Server struct {
	dir  *scratch.Dir
	http *http.Server
}

// Serve serves until Close.
func Serve(cluster provider.Controller) (*Server, error) { return serve(routes(cluster)) }

func serve(routes http.Handler) (*Server, error) {
	dir, err := scratch.New()
	if err != nil {
		return nil, err
	}
	s := &Server{dir: dir, http: &http.Server{Handler: routes, ReadHeaderTimeout: time.Minute}}
	listener, err := net.Listen("unix", s.Path())
	if err != nil {
		return nil, errors.Join(fmt.Errorf("serving the control API: %w", err), dir.Remove())
	}
	go func() { _ = s.http.Serve(listener) }()
	return s, nil
}

// Path is the socket, for NewClient.
func (s *Server) Path() string { return s.dir.Path("control") }

// Close cancels the calls that are under way, and removes the socket.
func (s *Server) Close() error {
	return errors.Join(s.http.Close(), s.dir.Remove())
}

func routes(cluster provider.Controller) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST "+killPath, handler(func(r *http.Request) (string, error) {
		return "", cluster.Kill(r.Context())
	}))
	mux.Handle("POST "+startPath, handler(func(r *http.Request) (string, error) {
		var settings provider.Settings
		if err := json.NewDecoder(r.Body).Decode(&settings); err != nil {
			return "", fmt.Errorf("reading the settings: %w", err)
		}
		return "", cluster.Start(r.Context(), settings)
	}))
	mux.Handle("GET "+metricsPath, handler(func(r *http.Request) (string, error) {
		return cluster.Metrics(r.Context())
	}))
	return mux
}

// handler answers with a text or an error.
type handler func(*http.Request) (string, error)

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	text, err := h(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = io.WriteString(w, text)
}
