// Command member is a small program that the tests put on the clock.
package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/karpenter-sawhorse/sawhorse/internal/clock"
)

func main() {
	args := os.Args[2:]
	switch os.Args[1] {
	case "sleep":
		sleep(must(time.ParseDuration(args[0])))
	case "tick":
		for range time.Tick(must(time.ParseDuration(args[0]))) {
			fmt.Println("tick")
		}
	case "spin":
		for {
		}
	case "serve":
		serve(args[0], args[1], args[2])
	case "call":
		call(args[0], must(strconv.Atoi(args[1])))
	case "ask":
		ask(args[0])
	}
}

// sleep prints when it ended, and how long it took by the monotonic clock and by the wall clock.
func sleep(d time.Duration) {
	began := time.Now()
	time.Sleep(d)
	ended := time.Now()
	fmt.Println(ended.Unix(), int64(ended.Sub(began)), ended.UnixNano()-began.UnixNano())
}

// serve writes a file for each request, and passes the request on if there is a next server.
func serve(address, next, file string) {
	listener := must(net.Listen("tcp", address))
	fmt.Println(listener.Addr())
	panic(http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		out := must(os.Create(file))
		must(out.Write(make([]byte, 16<<10)))
		must(0, out.Close())
		if next != "" {
			get(next)
		}
		must(io.WriteString(w, "done"))
	})))
}

// call makes requests with a sleep before each, and prints during how many requests and sleeps an hour passed.
// The test's step is an hour, so that no real delay can pass for a skip.
func call(address string, requests int) {
	var duringRequests, duringSleeps int
	for range requests {
		duringSleeps += skipsDuring(func() { time.Sleep(time.Hour) })
		duringRequests += skipsDuring(func() { get(address) })
	}
	fmt.Println(duringRequests, duringSleeps)
}

// ask calls a server that is not on the clock, and prints whether time skipped during the call and after it.
func ask(address string) {
	during := skipsDuring(func() {
		defer must(clock.Hold(os.Getenv(clock.Variable)))()
		get(address)
	})
	fmt.Println(during, skipsDuring(func() { time.Sleep(time.Hour) }))
}

func skipsDuring(work func()) int {
	began := time.Now()
	work()
	if time.Since(began) >= time.Hour {
		return 1
	}
	return 0
}

func get(address string) {
	response := must(http.Get("http://" + address))
	must(io.ReadAll(response.Body))
	must(0, response.Body.Close())
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
