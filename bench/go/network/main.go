// The twins of ../../gort/network.cpp.
package main

import (
	"bufio"
	"context"
	"io"
	"net"
	"strings"
	"sync"
	"time"

	. "bench/harness"
)

const (
	spareRoom    = 512
	linesInBlock = 1000
)

func must[T any](value T, err error) T {
	if err != nil {
		Fail(err)
	}
	return value
}

// serve handles each client in a goroutine, and returns the address. It is plain TCP, which is faster than MPTCP.
func serve(handle func(net.Conn)) string {
	var config net.ListenConfig
	config.SetMultipathTCP(false)
	listener := must(config.Listen(context.Background(), "tcp", "127.0.0.1:0"))
	go func() {
		for {
			client := must(listener.Accept())
			go func() {
				defer client.Close()
				handle(client)
			}()
		}
	}()
	return listener.Addr().String()
}

func dialAll(network, where string, count int) []net.Conn {
	clients := make([]net.Conn, count)
	for index := range clients {
		clients[index] = must(net.Dial(network, where))
	}
	return clients
}

// timeEach times rounds in which count goroutines each do that many operations.
func timeEach(count, operations int, work func(index int)) {
	Timed(func() int {
		var all sync.WaitGroup
		for index := range count {
			all.Go(func() { work(index) })
		}
		all.Wait()
		return count * operations
	})()
}

func echo() {
	size, trips := Parameter("bytes"), Parameter("trips")
	where := serve(func(client net.Conn) {
		buffer := make([]byte, size+spareRoom)
		for {
			client.SetDeadline(time.Now().Add(time.Minute))
			filled, err := io.ReadAtLeast(client, buffer, size)
			if err != nil {
				return
			}
			must(client.Write(buffer[:filled]))
		}
	})
	clients := dialAll("tcp", where, Parameter("connections"))
	messages := make([]byte, size*len(clients))
	timeEach(len(clients), trips, func(index int) {
		client, message := clients[index], messages[index*size:][:size]
		for trip := range trips {
			message[size-1] = byte(trip)
			client.SetDeadline(time.Now().Add(time.Minute))
			must(client.Write(message))
			message[size-1] = ^byte(trip)
			must(io.ReadFull(client, message))
			Expect("the echo", int(message[size-1]), trip%256)
		}
	})
}

func churn() {
	where := serve(func(client net.Conn) {
		one := make([]byte, 1)
		for {
			if _, err := client.Read(one); err != nil {
				return
			}
			must(client.Write(one))
		}
	})
	count := Parameter("n")
	timeEach(Parameter("clients"), count, func(int) {
		request, reply := []byte("x"), make([]byte, 1)
		for range count {
			server := must(net.Dial("tcp", where)).(*net.TCPConn)
			must(server.Write(request))
			Expect("the echo", must(server.Read(reply))*int(reply[0]), 'x')
			server.SetLinger(0)
			server.Close()
		}
	})
}

func udp() {
	socket := must(net.ListenPacket("udp", "127.0.0.1:0")).(*net.UDPConn)
	clients := dialAll("udp", socket.LocalAddr().String(), Parameter("clients"))
	go func() {
		buffer := make([]byte, 2048)
		for {
			size, from, err := socket.ReadFromUDPAddrPort(buffer)
			must(socket.WriteToUDPAddrPort(buffer[:must(size, err)], from))
		}
	}()
	size, trips := Parameter("bytes"), Parameter("trips")
	timeEach(len(clients), trips, func(index int) {
		message := make([]byte, size)
		for range trips {
			must(clients[index].Write(message))
			Expect("the size of the echo", must(clients[index].Read(message)), size)
		}
	})
}

// last makes each line a string on the heap, as it is for a program that does something with it.
var last string

func lines() {
	blocks, length := Parameter("blocks"), Parameter("bytes")
	block := []byte(strings.Repeat(strings.Repeat("x", length)+"\n", linesInBlock))
	where := serve(func(client net.Conn) {
		for range blocks {
			must(client.Write(block))
		}
	})
	Timed(func() int {
		server := must(net.Dial("tcp", where))
		defer server.Close()
		total := 0
		for input := bufio.NewScanner(server); input.Scan(); total += len(last) {
			last = input.Text()
		}
		Expect("the bytes", total, blocks*linesInBlock*length)
		return blocks * linesInBlock
	})()
}

func main() {
	Main(map[string]func(){"echo": echo, "churn": churn, "udp": udp, "lines": lines})
}
