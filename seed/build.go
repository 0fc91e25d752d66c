package seed

import (
	"context"
	"sync"

	"cfgdrive/internal/diag"
)

// Build prepares the drives and writes them. There are no results if the problems hold an error.
func Build(ctx context.Context, request Request) ([]Result, diag.List) {
	return gather(ctx, request).judgeAndPack(ctx, true)
}

// Check packs the drives into nothing, which finds what only reading every file can.
func Check(ctx context.Context, request Request) ([]Result, diag.List) {
	return gather(ctx, request).judgeAndPack(ctx, false)
}

// judgeAndPack starts on an image while the model is still being checked, where it can, since packing ends by
// waiting for the disk. The image is finished only if the checks pass. In turn, a cfg01 build takes 15% longer.
func (j *Job) judgeAndPack(ctx context.Context, keep bool) ([]Result, diag.List) {
	packing, callOff := context.WithCancel(ctx)
	defer callOff()
	judged := sync.OnceValue(func() diag.List {
		problems := j.judge(ctx)
		if problems.Failed() {
			callOff()
		}
		return problems
	})
	j.verdict = func() error { return judged().Err() }
	if j.canPackEarly() {
		go func() { _ = judged() }()
	} else if judged().Failed() {
		return nil, judged()
	}
	results, err := j.pack(packing, keep)
	problems := judged()
	if problems.Failed() || problems.Add(diag.Pos{}, err) {
		return nil, problems
	}
	return results, problems
}

func (j *Job) canPackEarly() bool {
	if len(j.Drives) != 1 || j.problems.Failed() {
		return false
	}
	d := j.Drives[0]
	return d.Plan != nil && d.root != nil && !d.problems.Failed() && d.format().PacksEarly && d.base == nil
}
