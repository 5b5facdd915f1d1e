import { expect, test } from 'vitest';
import { lacks } from '../support/programs.js';
import { CHECKOUT, start } from '../support/project.js';

test.skipIf(lacks('python3'))('a short soak loses nothing', async () => {
  const result = await start([process.execPath, `${CHECKOUT}/bench/soak.js`, '2000', '7']).done;
  expect(result).toMatchObject({ code: 0, stderr: '', stdout: expect.stringContaining('none lost') });
});
