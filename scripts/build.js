// Builds the library with tsc, the CLI as one bundle, and the bundle's code cache.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const require = createRequire(import.meta.url);
process.chdir(join(dirname(fileURLToPath(import.meta.url)), '..'));
rmSync('dist', { recursive: true, force: true });
const typescript = require.resolve('typescript/package.json');
execFileSync(process.execPath, [join(dirname(typescript), require(typescript).bin.tsc)], {
  stdio: 'inherit',
});

// The MCP server alone needs all of zod; the config needs a small part, which is bundled.
const fullZod = {
  name: 'full-zod',
  setup: (bundler) => bundler.onResolve({ filter: /^zod$/ }, () => ({ path: 'zod', external: true })),
};

await build({
  entryPoints: ['src/cli/main.ts'],
  outfile: 'dist/cli.cjs',
  bundle: true,
  platform: 'node',
  format: 'cjs',
  target: 'node20.19',
  minifyWhitespace: true,
  minifySyntax: true,
  lineLimit: 200,
  external: ['koffi', 'ioredis', '@modelcontextprotocol/server'],
  // Its ES build lets the bundler drop what is unused and join the rest in one scope.
  alias: { yaml: join(dirname(require.resolve('yaml/package.json')), 'browser/index.js') },
  plugins: [fullZod],
  // The loader runs the bundle as a script, which has `require` but no `import()`.
  supported: { 'dynamic-import': false },
  define: { 'import.meta.url': 'bundleUrl' },
  banner: { js: '"use strict";const bundleUrl=require("node:url").pathToFileURL(__filename).href;' },
  logLevel: 'warning',
});

const { configJsonSchema } = await import('../dist/lib/project/config-schema.js');
writeFileSync('hermes.config.schema.json', `${JSON.stringify(configJsonSchema(), null, 2)}\n`);

// V8 caches only the functions that have run, so run the commands whose start-up matters.
const { main, script, cacheFile } = require('../bin/hermes-state.cjs');
const root = mkdtempSync(join(tmpdir(), 'hermes-state-build-'));
for (const name of Object.keys(process.env))
  if (/^(HERMES_STATE|GITHUB)_/.test(name)) delete process.env[name];
const run = (line) => main([...line.split(' '), '--quiet', '--root', root]);
await run('init a b');
for (let round = 1; round <= 3; round++) {
  writeFileSync(
    join(root, '.hermes/state/b.yml'),
    `n: ${round}\nenv:\n  at: "2026-01-0${round}T10:00:00Z"\nl: [1]\nt:\n  - id: 1\n`,
  );
  await run('merge');
  await run(`set --agent a n=0 x.y=${round} --no-merge`);
  await run(`set --agent a z=w${round}`);
}
rmSync(root, { recursive: true });
writeFileSync(cacheFile, script.createCachedData());
