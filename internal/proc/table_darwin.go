package proc

import (
	"encoding/binary"
	"syscall"

	"golang.org/x/sys/unix"
)

// macOS has no subreaper: orphans go to launchd, so the whole table is read after every call.
const canAdopt = false

func setSubreaper(bool)                        {}
func interruptWithParent(*syscall.SysProcAttr) {}
func hasChildren() bool                        { return true }
func hasZombies() bool                         { return false }

func processes() []process {
	rows, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	table := make([]process, len(rows))
	for i := range rows {
		table[i] = fromRow(&rows[i])
	}
	return table
}

func lookup(pid int) (process, bool) {
	row, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil || pid <= 0 || int(row.Proc.P_pid) != pid {
		return process{}, false
	}
	return fromRow(row), true
}

func fromRow(row *unix.KinfoProc) process {
	const zombie = 5 // SZOMB in sys/proc.h
	pid := int(row.Proc.P_pid)
	session, _ := unix.Getsid(pid)
	return process{
		pid:     pid,
		parent:  int(row.Eproc.Ppid),
		group:   int(row.Eproc.Pgid),
		session: session,
		started: uint64(row.Proc.P_starttime.Nano()),
		zombie:  row.Proc.P_stat == zombie,
	}
}

// procArgs reads a count, the program's path, that many arguments and then the environment.
func procArgs(pid int) (args, env []string) {
	data, err := unix.SysctlRaw("kern.procargs2", pid)
	if err != nil || len(data) < 4 {
		return nil, nil
	}
	words := splitNUL(data[4:])
	count := min(int(binary.NativeEndian.Uint32(data))+1, len(words))
	return words[min(1, count):count], words[count:]
}

func environ(pid int) []string {
	_, env := procArgs(pid)
	return env
}

func arguments(pid int) []string {
	args, _ := procArgs(pid)
	return args
}

// folderOf would return a process's working folder, which macOS tells only through its C library.
func folderOf(int) (string, error) { return "", nil }
