// Package formats holds only tests: every build must open what a released build stored, and finish its runs.
//
// # Samples
//
// Each released format N has two sets of samples:
//
//   - testdata/vN, the basic set: a store directory and its backup, with two task hubs, and saved histories.
//   - testdata/vN-inflight: a store directory, a PostgreSQL dump and a backup of that database, each with the
//     scenarios of package workload. The dump and the backup include undelivered cross-partition messages.
//     Its manifest.json names the commit that generated it.
//
// Never change or regenerate a sample, nor the steps of the orchestrations that it holds.
// An unreleased format has no samples, because it can still change.
//
// The tests set the engine's clock from a sample's own date, so they never wait for a timer:
// with testing/synctest for a directory, and with an offset on the database's clock for PostgreSQL.
//
// # Generating the samples of a release
//
// Samples come from the released commit, never from the working tree.
//
//  1. Before the release, add a scenario to package workload for each new kind of stored state.
//     The tests skip a scenario for the samples whose manifest lacks it.
//  2. With PostgreSQL installed, run test/formats/generate.sh RELEASED_COMMIT. It exports that commit to a
//     temporary directory, copies the packages workload and generator into it, and runs the generators there, so
//     the server and the SDK are the released ones. It writes only the sets that testdata lacks.
//     A second argument names another output directory, for a dry run.
//  3. Raise latestReleasedFormat in released_test.go, run the tests, and commit the samples.
package formats
