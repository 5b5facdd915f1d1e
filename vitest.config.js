import { defineConfig } from 'vitest/config';
import { SOURCE_DIGEST } from './scripts/source-digest.js';

export default defineConfig({
  define: { SOURCE_DIGEST },
  test: {
    include: ['test/**/*.test.js'],
    setupFiles: ['test/support/setup.js'],
    // Limits against a hang, not measures of speed.
    testTimeout: 180_000,
    hookTimeout: 60_000,
    expect: { requireAssertions: true, poll: { timeout: 30_000, interval: 25 } },
    maxWorkers: 2,
  },
});
