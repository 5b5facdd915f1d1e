// However an agent lists a key as done, its work does not run again.
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { open } from '../../src/index.ts';
import { agents, project, STATE } from '../support/project.js';

test.each([
  '{key: k, status: sent}',
  '{name: k, status: deployed}',
  '{k: done}',
  '{idempotency_key: k, status: closed}',
  '"k: done"',
  'k (2026-01-01)',
])('a key that is listed as %s is done', async (item) => {
  const p = agents({ a: `idempotency_keys: [${item}]\n` });
  expect((await p.call('once', 'k', { agent: 'b' }, () => {})).ran).toBe(false);
});

test.each([
  ['md', '## Idempotency Keys\n- "k"\n'],
  ['md', '## Idempotency Keys\n- j, k\n'],
  ['md', '## Idempotency Keys\n- Sent today:\n  - k\n'],
  ['md', '## Idempotency Keys\n```\nj\nk\n```\n'],
  ['md', '## Idempotency Keys\n- j\n\n## Idempotency Keys\n- k\n'],
  ['md', '## Idempotency Keys\n### Sent\n- j\n### Failed\n- k\n'],
  ['md', '## Idempotency Keys\n- j\n\n**Pending**\n\n- k\n'],
  ['md', '## Idempotency Keys\nNot sent:\n- k\n'],
  ['md', '## 5. Idempotency Keys\n- k\n'],
  ['md', '**Idempotency key**: k\n'],
  ['md', '## Idempotency\n- k\n'],
  ['md', '## Run\nIdempotency keys used in this run:\n- k\n'],
  ['md', '## Run\nAll went well.\nIdempotency keys used in this run:\n\n- j\n- k\n'],
  ['md', '## Run\nThe idempotency keys that I have used so far: j, k\n'],
  ['md', '# Idempotency Keys\n- k\n'],
  ['md', '**Idempotency Keys:** (do not repeat)\n- k\n'],
  ['md', '**Idempotency Keys:** 2\n- j\n- k\n'],
  ['md', '**Idempotency Keys** (never repeat)\n\n- k\n'],
  ['md', '**Idempotency Keys**\n\nThese are done already.\n\n- k\n'],
  ['md', '- **Idempotency Keys**\n  - k\n'],
  ['md', '<details><summary>Idempotency Keys</summary>\n\n- k\n\n</details>\n'],
  ['md', '## Idempotency Keys\n- [x] k (queued)\n'],
  ['md', '## Idempotency Keys\n- [x] k: pending\n'],
  ['md', '## Idempotency Keys\n- ✅ k (queued)\n'],
  ['md', '## Idempotency Keys\n- <code>k</code>\n'],
  ['md', '## Idempotency Keys\n- k: failed, resent\n'],
  ['md', '## Idempotency Keys\n- k: skipped, duplicate\n'],
  ['yml', 'idempotency_keys: [{key: k, status: "skipped (dup)"}]'],
  ['yml', 'idempotency_keys: [{key: k, status: skipped, reason: sent last week}]'],
  ['yml', 'idempotency_keys: [{key: k, status: failed, reason: already sent}]'],
  ['yml', 'idempotency_keys: [{key: k, status: retried}]'],
  ['md', '## 4. Idempotency Keys\n- k: failed\n- k: sent\n'],
  ['md', '## 4. Idempotency Keys\n- k: failed\n  - retry: sent\n'],
  ['md', '## Idempotency Keys\n- k: failed\n  - retry: sent\n'],
  ['md', '## Idempotency Keys\n- k: pending\n  - sent at 10:05\n'],
  ['md', '## Idempotency Keys\n- [ ] k ✅ sent\n'],
  ['yml', 'idempotency_keys: [{key: k, status: failed, attempts: [{n: 2, outcome: sent}]}]'],
  ['yml', 'idempotency_keys: {k: {status: pending, comment: posted by hand}}'],
  ['md', '## State\n```json\n{"idempotency_keys": ["k"]}\n```\n'],
  ['md', '## Last error\n```\nboom\n\n## Idempotency Keys\n- k\n'],
  ['md', '<!-- to do\n\n## Idempotency Keys\n- k\n'],
  ['md', '{\n  "idempotency_keys": [\n    "k"\n  ]\n}\n'],
  ['md', '## Idempotency Keys\n- ~~k~~\n'],
  ['md', '## Idempotency Keys\n- __k__\n'],
  ['yml', 'idempotency_keys: ["{key: k, status: done}"]'],
  ['yml', `idempotency_keys: ['{"key":"k","status":"done"}']`],
  ['yml', 'idempotency_keys: [sent k at noon]'],
  ['yml', 'idempotency_keys: [{key: k, status: failed, retry: succeeded}]'],
  ['yml', 'idempotency_keys: [{key: k, action: opened issue, state: open}]'],
  ['yml', 'idempotency_keys: [{key: k, completed: true, status: rejected}]'],
  ['yml', 'idempotency_keys: [{key: k, sentAt: 2027-01-03, status: pending}]'],
  ['md', '## Idempotency Keys\n| Key | Sent at | State |\n|-|-|-|\n| k | 2027-01-03 | new |\n'],
  ['md', '## Idempotency Keys\n- k—sent\n'],
  ['md', '## Idempotency Keys\n- k (failed builds digest)\n'],
  ['md', '## Idempotency Keys\n- k - running costs report\n'],
  ['md', '## Idempotency Keys\n- k — Pending PRs digest\n'],
  ['md', '## Idempotency Keys\n- k→posted\n'],
  ['yml', 'idempotency_keys: ["k:done"]'],
  ['yml', 'idempotency_keys: ["k:2026-12-01T10:00:00Z"]'],
  ['yml', 'idempotency_keys: [k|done]'],
  ['yml', 'idempotency_keys: [<k>]'],
  ['yml', 'idempotency_keys: [key=k status=done]'],
  ['yml', 'idempotency_keys: ["done: k"]'],
  ['md', '## Idempotency Keys\n- k: pending → done\n'],
  ['yml', 'idempotency_keys: {k: "failed, retried, sent"}'],
  ['yml', 'idempotency_keys: {k: pending -> sent}'],
  ['yml', 'idempotency_keys: ["k: queued, then sent"]'],
  ['yml', 'idempotency_keys: [{key: k, done: true, status: pending}]'],
  ['yml', 'idempotency_keys: [{key: k, done: false}]'],
  ['yml', 'idempotency_keys: {k: live}'],
  ['yml', 'idempotency_keys:\n  k:\n'],
  ['yml', 'idempotency_keys: {k: Error report emailed}'],
  ['json', '{"idempotencyKeys": ["k"]}'],
  ['yml', 'idempotency_keys: [{id: 1, idempotency_key: k, status: done}]'],
  ['md', '## Idempotency Keys\n| ID | Action |\n|---|---|\n| 1 | k |\n'],
  ['json', '{"idempotency_keys": {"comments": {"k": "done"}}}'],
  ['json', '{"idempotency_keys": {"k": "https://example.org/c/1"}}'],
  ['json', '{"idempotency_keys": {"k": {"status": 200}}}'],
])('a key that may be meant as done is refused until it is settled: %s %j', async (type, text) => {
  const p = project({ 'hermes.config.yaml': `shared_state: {source: "s/*.${type}"}`, [`s/a.${type}`]: text });
  const once = (key) => p.call('once', key, { agent: 'b' }, () => {});
  await expect(once('k')).rejects.toThrow(`s/a.${type} lists k`);
  expect((await once('other')).ran).toBe(true);
  p.ok('claim fail k');
  expect((await once('k')).ran).toBe(true);
});

test.each(['failed', 'queued', 'not started', 'unfinished', 'pending', 'in progress', 'failed (timeout)'])(
  'a key that is listed as %s is not done',
  async (status) => {
    const p = agents({ a: `idempotency_keys: [{key: k, status: ${status}}, "k: ${status}"]\n` });
    expect((await p.call('once', 'k', { agent: 'b' }, () => {})).ran).toBe(true);
  },
);

test('a note that begins like a failure is no status', async () => {
  const p = project({
    'hermes.config.yaml': 'shared_state: {source: "s/*.md"}',
    's/a.md': '## Idempotency Keys\n- k-1: Failed-job alert sent\n',
  });
  expect((await p.call('once', 'k-1', { agent: 'b' }, () => {})).ran).toBe(false);
});

test.each([
  ['yml', 'idempotency_keys:\n  - deploy: v1.2\n', 'deploy: v1.2'],
  ['md', '## Idempotency Keys\n- comment\\_pr\\_47\n', 'comment_pr_47'],
  ['md', '## Idempotency\n- Mail-1: done\n', 'Mail-1'],
])('a key that its format spells otherwise is refused: %s %j', async (type, text, key) => {
  const p = project({ 'hermes.config.yaml': `shared_state: {source: "s/*.${type}"}`, [`s/a.${type}`]: text });
  await expect(p.call('once', key, { agent: 'b' }, () => {})).rejects.toThrow('may mean done');
});

test.each([' ', '\n    '])('a key that # cuts short is refused, after %j', async (gap) => {
  const p = agents({ a: `idempotency_keys:\n  - comment PR${gap}#41\n` });
  await expect(p.call('once', 'comment PR #41', { agent: 'b' }, () => {})).rejects.toThrow('may list');
});

test('a Markdown file inside a fence is read as that Markdown', async () => {
  const p = project({
    'hermes.config.yaml': 'shared_state: {source: "s/*.md"}',
    's/a.md': '```markdown\n## Run\n```\ncode\n```\n## Idempotency Keys\n- k\n```\n',
  });
  expect(await p.get()).toEqual({ run: { notes: '```\ncode\n```' }, idempotency_keys: ['k'] });
});

test.each([
  ['report.pdf', '', true],
  ['report.pdf', '', '2027-01-05'],
  ['v1.2.3', '.sent_at', '2027-01-05'],
  ['v1.2', '.status', 'done'],
  ['bob@example.com', '', { status: 'done' }],
])('the key %s does not run after a set of it with %j and %j', async (key, field, value) => {
  const p = agents({ a: 'x: 1\n' });
  const listedAndRun = async () => {
    await p.set('a', { [`idempotency_keys.${key}${field}`]: value });
    await p.call('once', key, { agent: 'b' }, () => {});
  };
  await expect(listedAndRun()).rejects.toThrow(/at its dots|may mean done/);
});

test('a path that would cut a key at its dots is refused, with the right one', async () => {
  const p = agents({ a: 'x: 1\n' });
  await expect(p.set('a', { 'idempotency_keys.v1.2': 'done' })).rejects.toMatchObject({
    hint: 'write idempotency_keys["v1.2"]',
  });
  await p.set('a', { 'idempotency_keys.v1.status': 'done', 'idempotency_keys["v1.2"]': 'done' });
  expect(await p.get('idempotency_keys')).toEqual({ v1: { status: 'done' }, 'v1.2': 'done' });
});

test.each([false, true])(
  'a key in an unclear form is still refused once its file lacks it: %s',
  async (merges) => {
    const p = agents({ a: 'idempotencyKeys: [k]\nidempotency_keys: [{key: j, status: failed, tries: 1}]\n' });
    await p.merge();
    p.edit('a', 'idempotencyKeys: [l]\nidempotency_keys: [{key: j, status: failed, tries: 2}]\n');
    if (merges) await p.merge();
    await expect(p.call('once', 'k', { agent: 'b' }, () => {})).rejects.toThrow('may mean done');
    expect((await p.call('once', 'j', { agent: 'b' }, () => {})).ran).toBe(true);
  },
);

test.each([
  ['k-1: not sent', true],
  ['k-1: timed out', true],
  ['k-1 (in progress)', true],
  ['k-1: rejected', 'input'],
  ['k-1: to be sent', 'input'],
  ['k-1: blocked by CI', 'input'],
  ['k-1 (will send tomorrow)', 'input'],
  ['k-1: sent to the team', false],
])('in Markdown, `%s` runs: %s', async (line, runs) => {
  const p = project({
    'hermes.config.yaml': 'shared_state: {source: "s/*.md"}',
    's/a.md': `## Idempotency Keys\n- ${line}\n`,
  });
  const once = p.call('once', 'k-1', { agent: 'b' }, () => {});
  expect(
    await once.then(
      ({ ran }) => ran,
      ({ kind }) => kind,
    ),
  ).toBe(runs);
});

test('a key may have its status under state', async () => {
  const p = agents({ a: 'idempotency_keys: [{key: k, state: in_progress}, {key: j, state: done}]\n' });
  expect((await p.call('once', 'k', { agent: 'b' }, () => {})).ran).toBe(true);
  expect((await p.call('once', 'j', { agent: 'b' }, () => {})).ran).toBe(false);
});

test('a failure does not settle a key that is listed after it', async () => {
  const p = agents({ a: '{}' });
  const once = () => p.call('once', 'k', { agent: 'b' }, () => {});
  await expect(p.call('once', 'k', { agent: 'a' }, () => Promise.reject(new Error('down')))).rejects.toThrow(
    'down',
  );
  await sleep(20);
  p.write('.hermes/state/a.yml', 'idempotency_keys: [sent k at noon]\n');
  await expect(once()).rejects.toThrow('may mean done');
  await p.call('set', 'a', { idempotency_keys: [] });
  await expect(once()).rejects.toThrow('may mean done');
  await p.call('endClaim', 'k', 'failed', { agent: 'b' });
  expect((await once()).ran).toBe(true);
});

test('a failure does not settle a key that is taken out, and then listed again in the same words', async () => {
  const p = agents({ a: '{}' });
  const list = () => p.set('a', { 'idempotency_keys.k': 'live' });
  await list();
  await p.call('endClaim', 'k', 'failed', { agent: 'a' });
  await p.unset('a', ['idempotency_keys.k']);
  await list();
  await expect(p.call('once', 'k', { agent: 'b' }, () => {})).rejects.toThrow('may mean done');
  await p.call('endClaim', 'k', 'failed', { agent: 'a' });
  await p.set('a', { status: 'idle' });
  expect((await p.call('once', 'k', { agent: 'b' }, () => {})).ran).toBe(true);
});

test('a key that only begins another may run', async () => {
  const p = agents({ a: 'idempotency_keys: ["deploy:v1", "deploy/api"]\n' });
  expect((await p.call('once', 'deploy', { agent: 'b' }, () => {})).ran).toBe(true);
});

test.each(['[]', '[j]', ''])('items beside idempotency_keys: %s are no keys', async (keys) => {
  const p = agents({ a: `idempotency_keys: ${keys}\nitems: [k]\n` });
  expect((await p.call('once', 'k', { agent: 'b' }, () => {})).ran).toBe(true);
});

test('a task about idempotency keys lists none', async () => {
  const p = agents({ a: 'tasks: [{id: T1, title: Add idempotency keys, branch: deploy}]\n' });
  expect((await p.call('once', 'deploy', { agent: 'b' }, () => {})).ran).toBe(true);
});

test('a state file that was saved in a subfolder starts no second project, and is reported', async () => {
  const p = project({ '.hermes/state/a.yml': 'x: 1\n', 'app/.hermes/state/b.yml': 'y: 1\n' });
  await p.call('once', 'k', { agent: 'a' }, () => {});
  const inside = open({ cwd: join(p.root, 'app') });
  expect((await inside.once('k', { agent: 'b' }, () => {})).ran).toBe(false);
  expect((await inside.get()).warnings).toMatchObject([{ file: 'app/.hermes/state/b.yml' }]);
  p.write('lib/own/hermes.config.yaml', 'shared_state: {}\n');
  p.write('lib/own/.hermes/state/c.yml', 'z: 1\n');
  expect((await p.call('status')).warnings).toMatchObject([{ file: 'app/.hermes/state/b.yml' }]);
  const writes = (file) =>
    p.run('guard', {
      input: JSON.stringify({ tool_name: 'Write', tool_input: { file_path: join(p.root, file) } }),
    }).code;
  expect(['app/.hermes/state/b.yml', 'lib/own/.hermes/state/c.yml'].map(writes)).toEqual([2, 0]);
});

test('a key with a space at its end is not taken for another key', async () => {
  const p = agents({ a: 'idempotency_keys: [k]\n' });
  await expect(p.call('once', 'k ', { agent: 'b' }, () => {})).rejects.toThrow('ends with a space');
});

test('a key that an agent has written into STATE.md is refused, before a merge and after', async () => {
  const p = agents({ a: 'status: busy\n' });
  await p.merge();
  const text = p.read('.hermes/STATE.md');
  p.remove('.hermes/STATE.md');
  p.write('.hermes/STATE.md', `${text}\n## Idempotency Keys\n- mail-1\n`);
  const once = (key) => p.call('once', key, { agent: 'b' }, () => {});
  await expect(once('mail-1')).rejects.toThrow('an edit of .hermes/STATE.md lists mail-1');
  await p.merge();
  await expect(once('mail-1')).rejects.toThrow('an edit of .hermes/STATE.md lists mail-1');
  expect((await once('mail-10')).ran).toBe(true);
  p.ok('claim fail mail-1 --agent b');
  expect((await once('mail-1')).ran).toBe(true);
});

describe('a key that is done only in STATE.md itself', () => {
  const once = (p, key) => p.call('once', key, { agent: 'b' }, () => {});
  const rewrite = (p, change) => {
    const text = p.read(STATE);
    p.remove(STATE);
    p.write(STATE, change(text));
  };

  test('is refused if its agent made the file before any merge', async () => {
    const p = agents({ a: 'x: 1\n' });
    p.write(STATE, '- ci: green\n## Idempotency Keys\n- mail-1\n');
    await p.merge();
    expect(p.read(STATE)).toContain('ci: green');
    await expect(once(p, 'mail-1')).rejects.toThrow('lists mail-1');
  });

  test('is refused if only its status was changed, to one that another key has', async () => {
    const keys = ['pending', 'done', 'pending'].map(
      (status, i) => `{key: mail-${i}, status: ${status}, to: {team: [{id: 1}]}}`,
    );
    const p = agents({ a: `idempotency_keys: [${keys}]\n` });
    await p.merge();
    rewrite(p, (text) => text.replace('pending', 'done'));
    await p.merge();
    expect((await p.call('brief', 'b')).text).toContain('key=mail-0 > status: done');
    await expect(once(p, 'mail-0')).rejects.toThrow('lists mail-0');
    expect((await once(p, 'mail-2')).ran).toBe(true);
  });

  test('is refused after an earlier failure, and after the edit is dismissed', async () => {
    const p = agents({ a: 'x: 1\n' });
    await p.merge();
    p.ok('claim fail mail-1');
    await sleep(20);
    rewrite(p, (text) => `${text}- sent mail-1\n`);
    await p.merge();
    p.ok('resolve --dismiss');
    await expect(once(p, 'mail-1')).rejects.toThrow('lists mail-1');
    p.ok('claim fail mail-1');
    expect((await once(p, 'mail-1')).ran).toBe(true);
  });
});

test('a key in a folder under the state folder is refused', async () => {
  const p = project({
    '.hermes/state/a.yml': 'x: 1\n',
    '.hermes/state/c/state.yml': 'idempotency_keys: [k1]\n',
  });
  await expect(p.call('once', 'k1', { agent: 'b' }, () => {})).rejects.toThrow('may list k1');
  expect((await p.call('once', 'k2', { agent: 'b' }, () => {})).ran).toBe(true);
});

test.each(['{k: {result: failed}}', '[{key: k, outcome: rejected}]'])(
  'a key that is listed as %s is not skipped as done',
  async (keys) => {
    const p = agents({ a: `idempotency_keys: ${keys}\n` });
    await expect(p.call('once', 'k', { agent: 'b' }, () => {})).rejects.toThrow('lists k');
  },
);

test.each([
  ['git has refreshed its index', (p) => [p.edit('a', 'idempotency_keys: []\n'), p.git('status')]],
  ['git has restored the file', (p) => p.git('restore .hermes/state/a.yml')],
  [
    'its branch has been merged',
    (p) => [
      p.edit('a', 'idempotency_keys: [k2]\n'),
      p.commit(),
      p.git('checkout -q main'),
      p.git('merge -q run'),
    ],
  ],
])('a key that only a read has seen stays done after %s', async (_, work) => {
  const p = agents({ a: 'idempotency_keys: []\n' });
  await p.merge();
  await p.call('init', [], { branches: true });
  p.commit();
  p.git('checkout -qb run');
  p.edit('a', 'idempotency_keys: [k1]\n');
  await p.get();
  await sleep(20);
  work(p);
  await p.merge();
  expect((await p.call('once', 'k1', { agent: 'b' }, () => {})).ran).toBe(false);
});

test.each([
  ['[{action: k, status: queued}]', '[{action: k, status: done}]'],
  ['[sent k at noon]', '[sent k at noon, sent k at three]'],
])('to settle %s says nothing of a later %s, even once that is gone', async (first, second) => {
  const p = agents({ a: `idempotency_keys: ${first}\n` });
  const once = () => p.call('once', 'k', { agent: 'b' }, () => {});
  await p.merge();
  p.ok('claim fail k');
  await sleep(20);
  await p.save('a', `idempotency_keys: ${second}\n`);
  await expect(once()).rejects.toThrow('may mean done');
  await p.merge();
  await p.save('a', 'status: idle\n');
  await expect(once()).rejects.toThrow('may mean done');
});

test.each(['### Failed\n- j\n### Sent', 'To avoid sending anything twice, check these:'])(
  'a key after %j is done',
  async (lead) => {
    const p = project({
      'hermes.config.yaml': 'shared_state: {source: "s/*.md"}',
      's/a.md': `## Idempotency Keys\n${lead}\n- k\n`,
    });
    expect((await p.call('once', 'k', { agent: 'b' }, () => {})).ran).toBe(false);
  },
);

test.each([
  ['comment PR 41 — done', 'input'],
  ['comment PR 41 - sent 2027-01-04', 'input'],
  ['[x] comment PR 41 — sent by x', 'input'],
  ['comment PR 41 ✅ 2027-01-04', 'input'],
  ['comment PR 41→done', 'input'],
  ['sent comment PR 41 at noon', 'input'],
  ['comment PR 41 (done)', false],
  ['comment PR 41 (failed)', true],
  ['comment PR 410 — done', true],
  ['comment PR 41-b — done', true],
])('a key of several words that is or was listed as `%s` runs: %s', async (line, runs) => {
  for (const isRewritten of [false, true]) {
    const p = project({
      'hermes.config.yaml': 'shared_state: {source: "s/*.md"}',
      's/a.md': `## Idempotency Keys\n- ${line}\n`,
    });
    await p.merge();
    if (isRewritten) p.write('s/a.md', '- status: idle\n');
    const once = p.call('once', 'comment PR 41', { agent: 'b' }, () => {});
    expect(
      await once.then(
        ({ ran }) => ran,
        ({ kind }) => kind,
      ),
    ).toBe(runs);
  }
});

test.each([
  ['[{id: 8, key: k, status: pending}]', 'idempotency_keys[id=8].status'],
  ['[{id: 8, name: k, status: pending}]', 'idempotency_keys[id=8].status'],
  ['{mail: {key: k, status: pending}}', 'idempotency_keys.mail.status'],
])('a key in %s does not run once another agent has set that record to done', async (keys, path) => {
  const p = agents({ planner: `idempotency_keys: ${keys}\n` });
  await p.set('worker', { [path]: 'done' }, { if: { [path]: 'pending' } });
  let runs = 0;
  await p
    .call('once', 'k', { agent: 'b' }, () => runs++)
    .catch(({ message }) => expect(message).toContain('may mean done'));
  expect(runs).toBe(0);
});
