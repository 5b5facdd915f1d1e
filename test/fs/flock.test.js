import { expect, test } from 'vitest';
import { BIN, project } from '../support/project.js';

/** Takes a lock, and tells whether a second taker was kept out and which of koffi's loaders ran. */
async function lockIn(setUp = '') {
  const { stdout, stderr } = await project().script(`
    const { default: Module } = await import('node:module');
    ${setUp}
    const { spawnSync } = await import('node:child_process');
    const rival = [${JSON.stringify(BIN)}, 'lock', 'f', '--timeout', '0', '--', 'true'];
    const code = await state.withLock('f', () => spawnSync(process.execPath, rival).status);
    console.log(JSON.stringify({ code, loader: Object.keys(Module._cache).some((file) => file.endsWith('koffi/index.cjs')) }));
  `).done;
  expect(stderr).toBe('');
  return JSON.parse(stdout);
}

const musl = process.platform === 'linux' && !process.report.getReport().header.glibcVersionRuntime;

test("koffi's binary is where the pinned version keeps it", async () => {
  expect(await lockIn()).toEqual({ code: 75, loader: musl });
});

test('where it is not, koffi finds it', async () => {
  const hide = `
    const { require } = Module.prototype;
    Module.prototype.require = function (name) {
      return require.call(this, /^@koromix.*\\.node$/.test(name) ? '@koromix/none' : name);
    };`;
  expect(await lockIn(hide)).toEqual({ code: 75, loader: true });
});
