package ship

import (
	"context"
	"errors"
	"slices"

	"loopty/internal/forge"
	"loopty/internal/rest"
	"loopty/internal/stage"
)

// isOutage reports whether err is that of a service which may answer later.
func isOutage(err error) bool {
	_, leaving := errors.AsType[*departure](err)
	return !leaving && isReason(err, stage.Unavailable)
}

// persist repeats f through an outage, so f must look before it acts.
func persist(ctx context.Context, login forge.Login, f func() error) error {
	var outage rest.Outage
	for {
		failure := f()
		pause, again := outage.Pause(login.MaxWait)
		if !isOutage(failure) || !again {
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
