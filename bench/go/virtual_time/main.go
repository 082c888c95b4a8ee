// The twin of ../../gort/virtual_time.cpp.
package main

import (
	"regexp"
	"testing"
	"testing/synctest"
	"time"

	. "bench/harness"
)

func day(*testing.T) {
	start := time.Now()
	minutes := time.NewTicker(time.Minute)
	defer minutes.Stop()
	ticks := 0
	for (<-minutes.C).Sub(start) <= 24*time.Hour {
		ticks++
	}
	Expect("the count of ticks", ticks, 24*60)
}

// virtualDay runs as a test, because synctest works only inside one.
func virtualDay() {
	testing.Main(regexp.MatchString, []testing.InternalTest{{Name: "day", F: func(t *testing.T) {
		Timed(func() int {
			synctest.Test(t, day)
			return 1
		})()
	}}}, nil, nil)
}

func main() {
	Main(map[string]func(){"virtual_day": virtualDay})
}
