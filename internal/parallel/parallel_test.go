package parallel

import (
	"context"
	"errors"
	"slices"
	"testing"
)

func TestEachRunsEveryJobOnce(t *testing.T) {
	for _, count := range []int{0, 1, 1000} {
		runs := make([]int, count)
		Each(count, func(job int) { runs[job]++ })
		if !slices.Equal(runs, slices.Repeat([]int{1}, count)) {
			t.Errorf("%d jobs ran %v times", count, runs)
		}
	}
}

func TestTryStopsAtAFailure(t *testing.T) {
	broken := errors.New("broken")
	var started []int
	err := Try(t.Context(), 1, 10, func(_ context.Context, _, job int) error {
		started = append(started, job)
		if job == 2 {
			return broken
		}
		return nil
	})
	if !errors.Is(err, broken) || !slices.Equal(started, []int{0, 1, 2}) {
		t.Errorf("started %v and got %v", started, err)
	}
}

func TestTryReportsWorkThatWasCalledOff(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	err := Try(ctx, 1, 10, func(context.Context, int, int) error {
		cancel()
		return nil
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
