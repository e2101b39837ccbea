package keep

import "syscall"

func birthTime(_ string, stat *syscall.Stat_t) (nanoseconds int64, known bool) {
	return stat.Birthtimespec.Nano(), stat.Birthtimespec.Sec > 0
}
