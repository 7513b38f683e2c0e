// Command dist writes a release's archive to the directory dist.
//
//	dist [--version VERSION]
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/karpenter-sawhorse/sawhorse/internal/build"
)

func main() {
	version := flag.String("version", "", "the release's version (default what git describe says)")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	archive, err := build.Archive(ctx, "dist", *version, os.Stderr)
	stop()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(archive)
}
