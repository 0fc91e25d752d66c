package action

import (
	"context"
	"errors"
)

// Warn records a warning and carries on.
type Warn struct {
	Message string `plan:"message,required"`
}

// Run implements Action.
func (w *Warn) Run(_ context.Context, h *Host) error {
	h.Warn(w.Message)
	return nil
}

// Fail stops the run.
type Fail struct {
	Message string `plan:"message,required"`
	// ResumeFrom names the step that gathers what the failure rests on, so that the next run looks again.
	ResumeFrom string `plan:"resume-from,raw"`
}

// Stop implements Stopper.
func (f *Fail) Stop() (message, resumeFrom string) { return f.Message, f.ResumeFrom }

// Run implements Action.
func (f *Fail) Run(context.Context, *Host) error { return Permanent(errors.New(f.Message)) }
