package keep

import (
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

func birthTime(path string, _ *syscall.Stat_t) (nanoseconds int64, known bool) {
	var stat unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BTIME, &stat)
	if err != nil || stat.Mask&unix.STATX_BTIME == 0 || stat.Btime.Sec == 0 {
		return 0, false
	}
	return time.Unix(stat.Btime.Sec, int64(stat.Btime.Nsec)).UnixNano(), true
}
