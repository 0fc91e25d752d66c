// Package cloudinit checks and composes what cloud-init reads from a drive:
// user-data, vendor-data and meta-data.
//
// cloud-init passes over most mistakes in silence, so the rule here is: what it
// would get wrong is an error, and what it gets right is never one.
//
// The work has three phases, so that a fleet reads a shared file once:
//
//  1. LoadUserData, LoadVendorData, LoadMetaData and ParseKeys each check one
//     input. Their results are never changed afterwards, and may be shared.
//  2. Seed.Check checks how one drive's inputs work together.
//  3. Seed's Pack methods give the bytes, once the drive's id is known.
//
// The Load functions mend how a file was saved (byte order mark, UTF-16, CRLF).
// The Read functions judge a file that is already on a drive, and mend nothing.
package cloudinit
