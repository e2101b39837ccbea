package proc

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const canAdopt = true

func setSubreaper(on bool) {
	var flag uintptr
	if on {
		flag = 1
	}
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, flag, 0, 0, 0)
}

// interruptWithParent stops an agent from spending on when loopty is killed.
func interruptWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGINT }

// peek asks after children without collecting any, which saves reading the whole process table.
func peek() (unix.Siginfo, error) {
	var info unix.Siginfo
	err := unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil)
	return info, err
}

func hasChildren() bool {
	_, err := peek()
	return !errors.Is(err, unix.ECHILD)
}

func hasZombies() bool {
	info, err := peek()
	return err == nil && info.Signo != 0
}

func processes() []process {
	dirs, _ := os.ReadDir("/proc")
	var table []process
	for _, dir := range dirs {
		if pid, err := strconv.Atoi(dir.Name()); err == nil {
			if p, ok := lookup(pid); ok {
				table = append(table, p)
			}
		}
	}
	return table
}

// lookup reads proc_pid_stat(5). The command's name comes before the last ')' and may hold anything.
func lookup(pid int) (process, bool) {
	data := procFile(pid, "stat")
	fields := strings.Fields(string(data[bytes.LastIndexByte(data, ')')+1:]))
	if len(fields) < 20 {
		return process{}, false
	}

	// A process whose first thread has exited shows as a zombie while its other threads run on.
	state, threads := fields[0], fields[17]
	p := process{pid: pid, zombie: state == "Z" && threads == "1"}
	p.parent, _ = strconv.Atoi(fields[1])
	p.group, _ = strconv.Atoi(fields[2])
	p.session, _ = strconv.Atoi(fields[3])
	p.started, _ = strconv.ParseUint(fields[19], 10, 64)
	return p, true
}

func environ(pid int) []string   { return splitNUL(procFile(pid, "environ")) }
func arguments(pid int) []string { return splitNUL(procFile(pid, "cmdline")) }

// procFile returns nothing for a process that is gone or is someone else's.
func procFile(pid int, name string) []byte {
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
	return data
}

// folderOf returns a process's working folder. It fails for one that is gone or is someone else's.
func folderOf(pid int) (string, error) { return os.Readlink(fmt.Sprintf("/proc/%d/cwd", pid)) }
