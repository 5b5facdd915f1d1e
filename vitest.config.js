import { defineConfig } from 'vitest/config';
import { BaseSequencer } from 'vitest/node';

// The long files start first, so that no worker is left with one at the end. The soak takes most of the
// machine for half a minute: the four that start beside it have no deadline of their own.
const FIRST = [
  'faults/soak',
  'promise/model',
  'record/simulation',
  'record/guesses/simulation',
  'merge/layout',
  'merge/branches',
  'faults/crash',
  'record/workflows',
  'coordination/redis',
  'faults/crash-steps',
  'watch/watch',
  'coordination/buckets',
  'coordination/store',
];

class LongestFirst extends BaseSequencer {
  async sort(files) {
    const first = FIRST.flatMap((name) =>
      files.filter((file) => file.moduleId.endsWith(`/test/${name}.test.js`)),
    );
    return [...new Set([...first, ...(await super.sort(files))])];
  }
}

export default defineConfig({
  // Tests name source files, and get what the build made of them. Node runs that faster than vitest's transform.
  resolve: { alias: [{ find: /^(.*)\/src\/(.*)\.ts$/, replacement: '$1/dist/lib/$2.js' }] },
  test: {
    include: ['test/**/*.test.js'],
    setupFiles: ['test/support/setup.js'],
    // Limits against a hang, not measures of speed.
    testTimeout: 180_000,
    hookTimeout: 60_000,
    expect: { requireAssertions: true, poll: { timeout: 30_000, interval: 25 } },
    // Enough to keep two cores busy, since many tests mostly wait for a clock or the disk.
    maxWorkers: 5,
    // A worker loads the library once. So a test must put back any global that it changes, such as the clock.
    isolate: false,
    server: { deps: { external: [/\/dist\/lib\//] } },
    // Each worker runs much code briefly, so the optimizer's inlining and a small young heap cost more than they save.
    execArgv: ['--no-turbo-inlining', '--min-semi-space-size=32'],
    sequence: { sequencer: LongestFirst },
  },
});
