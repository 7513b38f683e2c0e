// Package rootlog sets controller-runtime's root logger when it is imported.
//
// In main would be too late. controller-runtime gives up on that logger, prints a stack trace and drops all its lines
// if it is not set within 30 seconds of start-up, and a process that joins the skipping clock may jump further than
// that while its packages initialize. This package imports so little that it initializes before the jump.
package rootlog

import (
	"log/slog"
	"os"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

func init() {
	likeKarpenter := func(_ []string, attr slog.Attr) slog.Attr {
		if attr.Key == slog.MessageKey {
			attr.Key = "message"
		}
		return attr
	}
	log.SetLogger(logr.FromSlogHandler(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{ReplaceAttr: likeKarpenter})))
}
