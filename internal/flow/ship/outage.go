package ship

import (
	"context"
	"errors"
	"slices"
	"time"

	"loopty/internal/stage"
)

// An outage is the time spent so far on a service that does not answer.
type outage struct{ waited time.Duration }

// pause returns how long to wait before trying again after err, or false to give up.
func (o *outage) pause(err error, limit time.Duration) (time.Duration, bool) {
	if _, leaving := errors.AsType[departure](err); leaving || !isReason(err, stage.Unavailable) {
		return 0, false
	}
	pause := min(o.waited+time.Second, 5*time.Minute)
	o.waited += pause
	return pause, o.waited <= limit
}

// persist repeats f through an outage, so f must look before it acts.
func (p *Project) persist(ctx context.Context, f func() error) error {
	for o := (outage{}); ; {
		err := f()
		pause, again := o.pause(err, p.login.MaxWait)
		if !again {
			return err
		}
		if err := p.login.Pause(ctx, pause, err.Error()); err != nil {
			return err
		}
	}
}

func isReason(err error, reasons ...stage.Reason) bool {
	stop, ok := errors.AsType[*stage.Stop](err)
	return ok && slices.Contains(reasons, stop.Reason)
}
