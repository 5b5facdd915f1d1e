// Builds the library with tsc, the CLI as one bundle, and the bundle's code cache.
import { isAscii } from 'node:buffer';
import { execFileSync, spawnSync } from 'node:child_process';
import { hash } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import fastGlob from 'fast-glob';

const require = createRequire(import.meta.url);
process.chdir(join(dirname(fileURLToPath(import.meta.url)), '..'));
rmSync('dist', { recursive: true, force: true });
const typescript = require.resolve('typescript/package.json');
const tsc = join(dirname(typescript), require(typescript).bin.tsc);
if (spawnSync(process.execPath, [tsc], { stdio: 'inherit' }).status !== 0) process.exit(1);

// For src/cache/build.ts. Line ends are left out, so that every checkout of one commit gives the same.
const sources = fastGlob
  .sync(['src/**/*.ts', 'package.json'])
  .sort()
  .map((file) => readFileSync(file, 'utf8').replaceAll('\r', ''));
const SOURCE_DIGEST = JSON.stringify(hash('sha256', sources.join('\0')).slice(0, 16));

// Start-up time goes by what is loaded. These built-in modules take milliseconds each, and are
// imported where most commands never use them, so the bundle loads them on first use.
const LAZY = /^(node:)?(child_process|v8)$/;
const startUp = {
  name: 'start-up',
  setup(bundler) {
    // The MCP server alone needs all of zod; the config needs a small part, which is bundled.
    bundler.onResolve({ filter: /^zod$/ }, ({ path }) => ({ path, external: true }));
    bundler.onResolve({ filter: LAZY }, ({ path, namespace }) =>
      namespace === 'lazy'
        ? { path, external: true }
        : { path: path.replace('node:', ''), namespace: 'lazy' },
    );
    bundler.onLoad({ filter: /./, namespace: 'lazy' }, ({ path }) => ({
      contents: Object.entries(require(path))
        .filter(([name, value]) => typeof value === 'function' && /^[a-z]/.test(name))
        .map(([name]) => `export const ${name} = (...args) => require('node:${path}').${name}(...args);`)
        .join('\n'),
    }));
    // write-file-atomic asks only for the id of its thread, and the CLI has one thread.
    bundler.onResolve({ filter: /^worker_threads$/ }, ({ path }) => ({ path, namespace: 'one-thread' }));
    bundler.onLoad({ filter: /./, namespace: 'one-thread' }, () => ({
      contents: 'export const threadId = 0;',
    }));
  },
};

// To clean up, write-file-atomic has signal-exit patch `process` and catch 15 signals while it writes, and a
// Ctrl-C in that span is lost. We sweep temp files ourselves, so both builds leave signal-exit out.
const noExitHooks = {
  name: 'no-exit-hooks',
  setup(bundler) {
    bundler.onResolve({ filter: /^signal-exit$/ }, ({ path }) => ({ path, namespace: 'no-hooks' }));
    bundler.onLoad({ filter: /./, namespace: 'no-hooks' }, () => ({
      contents: 'export const onExit = () => () => {};',
    }));
  },
};

const ownFilesStay = {
  name: 'own-files-stay',
  setup: (bundler) => bundler.onResolve({ filter: /^\..*\.js$/ }, ({ path }) => ({ path, external: true })),
};

await build({
  entryPoints: ['src/fs/atomic.ts'],
  outfile: 'dist/lib/fs/atomic.js',
  bundle: true,
  platform: 'node',
  format: 'esm',
  plugins: [noExitHooks, ownFilesStay],
  define: { __filename: 'import.meta.url' },
  banner: {
    js: "import { createRequire } from 'node:module';\nconst require = createRequire(import.meta.url);",
  },
  logLevel: 'warning',
});

await build({
  entryPoints: ['src/cache/build.ts'],
  outfile: 'dist/lib/cache/build.js',
  define: { SOURCE_DIGEST },
});

await build({
  entryPoints: ['src/cli/main.ts'],
  outfile: 'dist/cli.cjs',
  bundle: true,
  platform: 'node',
  format: 'cjs',
  target: 'node20.19',
  minify: !process.env.HERMES_STATE_DEBUG,
  lineLimit: 200,
  // Not chokidar: under Yarn's Plug'n'Play, an ES module that is required cannot find its own imports.
  external: ['marked', 'ioredis', '@modelcontextprotocol/server'],
  // yaml's ES build bundles smaller, and only jsonc-parser's ES build bundles at all.
  alias: {
    yaml: join(dirname(require.resolve('yaml/package.json')), 'browser/index.js'),
    'jsonc-parser': 'jsonc-parser/lib/esm/main.js',
  },
  plugins: [startUp, noExitHooks],
  // The loader runs the bundle as one function expression, which has `require` but no `import()`.
  supported: { 'dynamic-import': false },
  define: { 'import.meta.url': 'bundleUrl', SOURCE_DIGEST },
  banner: {
    js: '(function(module,require,__filename){"use strict";const bundleUrl=require("node:url").pathToFileURL(__filename).href;',
  },
  footer: { js: '})' },
  logLevel: 'warning',
});

if (!isAscii(readFileSync('dist/cli.cjs')))
  throw new Error('write non-ASCII in regular expressions as \\u escapes');

const { configJsonSchema } = await import('../dist/lib/project/config-schema.js');
writeFileSync('hermes.config.schema.json', `${JSON.stringify(configJsonSchema(), null, 2)}\n`);

const root = mkdtempSync(join(tmpdir(), 'hermes-state-build-'));
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^(HERMES_STATE|GITHUB)_/.test(name)),
);
const run = (...args) => execFileSync(process.execPath, args, { env, stdio: 'pipe' });
// What runs only once in a project's life stays out of the caches, which load faster for it.
run('bin/hermes-state.cjs', 'init', 'a', 'b', '--root', root);
run('bin/hermes-state.cjs', 'set', '--agent', 'a', 'n=1', '--root', root);
for (const flags of [[], ['--no-merge']]) run('scripts/warm-up.js', root, ...flags);
run('scripts/warm-up-hook.js', 'hook', root);
rmSync(root, { recursive: true });
