package ship

import (
	"context"
	"errors"
	"slices"
	"time"

	"loopty/internal/forge"
	"loopty/internal/stage"
)

// An outage is the time spent so far on a service that does not answer.
type outage struct{ waited time.Duration }

// pause returns how long to wait before trying again after err, or false to give up.
func (o *outage) pause(err error, limit time.Duration) (time.Duration, bool) {
	_, leaving := errors.AsType[*departure](err)
	if leaving || !isReason(err, stage.Unavailable) {
		return 0, false
	}

	pause := min(o.waited+time.Second, 5*time.Minute)
	o.waited += pause
	return pause, o.waited <= limit
}

// persist repeats f through an outage, so f must look before it acts.
func persist(ctx context.Context, login forge.Login, f func() error) error {
	var o outage
	for {
		failure := f()
		pause, again := o.pause(failure, login.MaxWait)
		if !again {
			return failure
		}

		if err := login.Pause(ctx, pause, failure.Error()); err != nil {
			return err
		}
	}
}

func isReason(err error, reasons ...stage.Reason) bool {
	stop, ok := errors.AsType[*stage.Stop](err)
	return ok && slices.Contains(reasons, stop.Reason)
}
