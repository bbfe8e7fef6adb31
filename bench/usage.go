package main

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

func (e *env) serverPIDs() (pids []string) {
	for _, s := range e.servers {
		pids = append(pids, listProcessTree(s.cmd)...)
	}
	return pids
}

// listProcessTree lists a process and its direct children.
func listProcessTree(cmd *exec.Cmd) []string {
	pid := strconv.Itoa(cmd.Process.Pid)
	pids := []string{pid}
	all, _ := os.ReadDir("/proc")
	for _, p := range all {
		if f := readProcStat(p.Name()); len(f) > 1 && f[1] == pid {
			pids = append(pids, p.Name())
		}
	}
	return pids
}

// readProcStat returns the fields of /proc/PID/stat that follow the command name.
func readProcStat(pid string) []string {
	b, _ := os.ReadFile("/proc/" + pid + "/stat")
	return strings.Fields(string(b[strings.LastIndexByte(string(b), ')')+1:]))
}

func readProcMB(pid, file, field string) float64 {
	b, _ := os.ReadFile("/proc/" + pid + "/" + file)
	_, rest, _ := strings.Cut(string(b), "\n"+field+":")
	var kb float64
	_, _ = fmt.Sscan(rest, &kb) // zero for a process that has gone
	return kb / 1024
}

// memoryMB reports RSS; for a server of several processes, the sum of their PSS.
func (e *env) memoryMB() (server, driver float64) {
	pids := e.serverPIDs()
	for _, pid := range pids {
		if len(pids) == 1 {
			server = readProcMB(pid, "status", "VmRSS")
		} else {
			server += readProcMB(pid, "smaps_rollup", "Pss")
		}
	}
	return float64(int(server)), float64(int(readProcMB("self", "status", "VmRSS")))
}

// watchMemory samples memory each second until the returned function asks for the peaks.
func (e *env) watchMemory() func() (server, driver float64) {
	var server, driver float64
	sample := func() {
		s, d := e.memoryMB()
		server, driver = max(server, s), max(driver, d)
	}
	quit := make(chan struct{})
	go func() {
		for {
			select {
			case <-quit:
				return
			case <-time.After(time.Second):
				sample()
			}
		}
	}()
	return func() (float64, float64) {
		quit <- struct{}{}
		sample()
		return server, driver
	}
}

// The database is a part of server.
type cpuTimes struct{ server, database, driver, all time.Duration }

func (e *env) cpu() (t cpuTimes) {
	ticks := func(f []string, indexes ...int) (d time.Duration) {
		for _, i := range indexes {
			if i < len(f) {
				n, _ := strconv.Atoi(f[i])
				d += time.Duration(n) * 10 * time.Millisecond // USER_HZ is 100
			}
		}
		return d
	}
	for _, s := range e.servers {
		for _, pid := range listProcessTree(s.cmd) {
			used := ticks(readProcStat(pid), 11, 12, 13, 14) // user, system, and its ended children's
			t.server += used
			if s.cmd == e.database {
				t.database += used
			}
		}
	}
	t.driver = ticks(readProcStat("self"), 11, 12)
	b, _ := os.ReadFile("/proc/stat")
	t.all = ticks(strings.Fields(string(b)), 1, 2, 3, 6, 7, 8) // all but idle and iowait
	return t
}
