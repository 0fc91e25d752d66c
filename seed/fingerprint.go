package seed

import (
	"context"
	"crypto/pbkdf2"
	"crypto/sha512"

	"cfgdrive/internal/parallel"
)

// BuildWithSealedDigests is Build. It also gives a digest of what each drive seals, or nil if it seals nothing.
// Neither the id nor the sealed bytes tell whether that has changed from one build to the next.
// A guess at a secret can be tested against the digest, so it is slow to make, and never goes on a drive.
func (j *Job) BuildWithSealedDigests(ctx context.Context) (results []Result, digests [][]byte, err error) {
	const rounds = 210_000                      // as for a password
	sealings := make([]*sealing, len(j.Drives)) // Packing lets go of them.
	for i, d := range j.Drives {
		sealings[i] = d.sealing
	}
	results, err = j.Build(ctx)
	if err != nil {
		return nil, nil, err
	}
	digests = make([][]byte, len(j.Drives))
	err = parallel.Try(ctx, parallel.Cores(), len(j.Drives), func(_ context.Context, _, i int) (err error) {
		if d, s := j.Drives[i], sealings[i]; s != nil {
			content := d.digest(s.hidden, d.env.Marshal(), d.sources)
			digests[i], err = pbkdf2.Key(sha512.New, string(content), s.key, rounds, sha512.Size256)
		}
		return err
	})
	return results, digests, err
}
