#!/usr/bin/env node
// Runs the bundle from V8's code cache, which saves most of the start-up. The build makes the cache
// for its own Node; any other Node compiles the bundle as usual.
const { existsSync, readFileSync } = require('node:fs');
const { createRequire } = require('node:module');
const { Script } = require('node:vm');

const filename = `${__dirname.slice(0, -'bin'.length)}dist/cli.cjs`;
// Loading a cache costs by its size, so hooks, and writes that do not merge, have smaller ones.
const kind = process.argv[2] === 'hook' ? 'hook' : process.argv.includes('--no-merge') ? 'write' : 'all';
const cacheFile = `${filename}.${kind}-${process.version}-${process.platform}-${process.arch}.cache`;

// The build checks that the bundle is ASCII, which needs no decoding.
const script = new Script(readFileSync(filename, 'latin1'), {
  filename,
  cachedData: existsSync(cacheFile) ? readFileSync(cacheFile) : undefined,
});
const bundle = { exports: {} };
script.runInThisContext()(bundle, createRequire(filename), filename);

if (require.main === module) {
  // Nearly all that a short command allocates lives to its end, so collecting a small young heap is wasted work.
  // Most of its code runs once, so the baseline compiler does not pay, and the optimizer's results come in time
  // only if it inlines nothing. Set only now, since V8 refuses a code cache that was made under other flags.
  if (!process.argv.some((word) => word === 'watch' || word === 'mcp'))
    require('node:v8').setFlagsFromString('--semi-space-growth-factor=16 --no-sparkplug --no-turbo-inlining');
  // Exiting by hand skips the tearing down of the heap.
  bundle.exports.main(process.argv.slice(2)).then((code) => process.exit(process.exitCode ?? code));
} else {
  module.exports = { main: bundle.exports.main, script, cacheFile };
}
