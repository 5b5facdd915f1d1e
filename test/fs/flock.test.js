import { expect, test } from 'vitest';
import { project } from '../support/project.js';

test('a missing koffi binary is named, with its cure', () => {
  const p = project({
    'hide.cjs': `const Module = require('node:module');
      const load = Module.prototype.require;
      Module.prototype.require = function (name) {
        return load.call(this, name.replace(/^@koromix.*/, '@koromix/none'));
      };`,
  });
  expect(p.run('set --agent a x=1', { env: { NODE_OPTIONS: '--require ./hide.cjs' } })).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/@koromix\/koffi-.*\nhint: install/),
  });
});

test('a write by the library changes nothing on `process`', async () => {
  const { stdout, stderr } = await project().script(`
    const touched = [];
    for (const name of ['reallyExit', 'emit']) {
      const value = process[name];
      Object.defineProperty(process, name, { get: () => value, set: () => touched.push(name) });
    }
    process.on('newListener', (event) => event.startsWith('SIG') && touched.push(event));
    await state.set('a', { x: 1 });
    process.stdout.write(JSON.stringify(touched));
  `).done;
  expect([stdout, stderr]).toEqual(['[]', '']);
});
