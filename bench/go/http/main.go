// The server that the HTTP workloads load. It prints its port and serves until it is killed.
package main

import (
	"bytes"
	"io"
	"log"
	"net"
	"net/http"
	"os"

	. "bench/harness"
)

func serve() {
	body := bytes.Repeat([]byte("x"), Parameter("response_bytes"))
	requestBytes := Parameter("request_bytes")
	usesContext := Parameter("context") != 0
	server := http.Server{
		ErrorLog: log.New(io.Discard, "", 0),
		Handler: http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
			if requestBytes > 0 {
				count, err := io.Copy(io.Discard, request.Body)
				if err != nil {
					return
				}
				Expect("the body's size", int(count), requestBytes)
			}
			if usesContext && request.Context().Err() != nil {
				return
			}
			response.Header().Set("Content-Type", "text/plain")
			response.Write(body)
		}),
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		Fail(err)
	}
	Report("port", float64(listener.Addr().(*net.TCPAddr).Port))
	if pem := os.Getenv("BENCH_PEM"); Parameter("tls") != 0 {
		Fail(server.ServeTLS(listener, pem, pem))
	}
	Fail(server.Serve(listener))
}

func main() {
	Main(map[string]func(){"serve": serve})
}
