package userfiles

import (
	"os"
	"syscall"
)

// An identity tells a file from all others, and stays with it when it is renamed or edited in place.
// The inode alone would not do, since the next new file often gets the number of a deleted one.
type identity struct {
	Inode uint64 `json:"inode"`
	Born  int64  `json:"born"` // in nanoseconds; the modification time where the disk records no birth
}

func identify(path string, info os.FileInfo) identity {
	stat := info.Sys().(*syscall.Stat_t)
	born, known := birthTime(path, stat)
	if !known {
		born = info.ModTime().UnixNano()
	}
	return identity{Inode: stat.Ino, Born: born}
}
